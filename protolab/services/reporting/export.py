"""Writing reports as CSV, each with the settings of its run in a file beside it."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import numpy as np

from protolab.common.atomic import write_atomically
from protolab.common.version import __version__
from protolab.domain.snapshot import Snapshot
from protolab.formats.registry import encode_text
from protolab.formats.tables import format_csv
from protolab.services.reporting.counts import SurveyCounts
from protolab.services.reporting.tables import build_detection_history, build_report_rows
from protolab.storage.paths import check_output_path, find_unused_path


def export_report(
    survey: SurveyCounts, snapshot: Snapshot, by: Sequence[str], path: Path
) -> list[Path]:
    """Write the counts in long form. Return the paths of the table and of its settings."""
    rows: list[list[object]] = [[*by, "label", "count", "recorded_seconds", "present"]]
    for row in build_report_rows(survey, by):
        rows.append(
            [*("" if value is None else value for value in row.values()), int(row.count > 0)]
        )
    return _write_table(survey, snapshot, rows, path)


def export_detection_history(
    survey: SurveyCounts, snapshot: Snapshot, occasion_days: int, path: Path
) -> list[Path]:
    """Write a row for each class and site, and a column for each occasion: 1, 0 or NA."""
    history = build_detection_history(survey, occasion_days)

    def iter_rows() -> Iterator[list[object]]:
        yield ["label", "site", *(day.isoformat() for day in history.occasion_dates)]
        for sound_class, by_site in zip(survey.classes, history.presence, strict=True):
            for site, values in zip(history.sites, by_site, strict=True):
                yield [sound_class.name, site, *("NA" if np.isnan(v) else int(v) for v in values)]

    return _write_table(survey, snapshot, list(iter_rows()), path)


def describe_run(survey: SurveyCounts) -> dict[str, object]:
    """Return what a methods section needs to state about the counts."""
    return {
        "protolab_version": __version__,
        "run_id": survey.run.id,
        "scanned_at": f"{datetime.fromtimestamp(survey.run.id / 1e6, UTC):%Y-%m-%dT%H:%M:%SZ}",
        "detector_fingerprint": survey.run.fingerprint,
        "example_count": len(survey.run.example_ids),
        "settings": survey.run.settings,
        "time_zone": survey.time_zone or "recorder's clock",
        "classes": {
            each.name: {
                "threshold": survey.thresholds[each.id],
                "validation": msgspec.to_builtins(survey.validated_thresholds[each.id]),
            }
            for each in survey.classes
        },
        "notes": survey.notes,
    }


def _write_table(
    survey: SurveyCounts, snapshot: Snapshot, rows: list[list[object]], path: Path
) -> list[Path]:
    check_output_path(path, snapshot)
    write_atomically(path, encode_text(path, format_csv(rows)))
    data = json.dumps(describe_run(survey), indent=1).encode()
    settings_path = path.with_name(f"{path.stem}.settings.json")
    if not (settings_path.is_file() and settings_path.read_bytes() == data):
        settings_path = find_unused_path(path.parent, f"{path.stem}.settings", ".json")
        write_atomically(settings_path, data)
    return [path, settings_path]
