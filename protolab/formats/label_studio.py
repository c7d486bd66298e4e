"""Label Studio's JSON export, a list of tasks, and the regions in its CSV export."""

import json
import re
from collections.abc import Sequence
from statistics import fmean
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

from msgspec.structs import replace

from protolab.common.errors import LabelError
from protolab.formats.label import Label, LabelStatus, ParseResult
from protolab.formats.numeric import NumberParser
from protolab.formats.statuses import combine_statuses, parse_status_word
from protolab.formats.tables import is_audio_name

type JsonObject = dict[str, Any]

_LOCAL_FILES_URL = "/data/local-files/?d="
_MODEL_VERSION = "ProtoLab"
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_MALFORMED_JSON_ERRORS = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


def parse_labels(text: str) -> ParseResult:
    try:
        tasks = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise LabelError(f"it is not valid JSON: {error}.") from error
    result = ParseResult()
    for task_number, task in enumerate(tasks if isinstance(tasks, list) else [tasks], 1):
        location = f"task {task_number}"
        try:
            _parse_task(task, location, result)
        except LabelError as error:
            result.add_error(location, error)
        except _MALFORMED_JSON_ERRORS:
            result.add_error(location, "it is not a task of Label Studio's full JSON export")
    return result


def expand_json_cell(label: Label) -> list[Label]:
    """Return the labels in a row of the CSV export, whose `label.text` is JSON."""
    try:
        values = json.loads(label.text)
        labels = []
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, str):
                labels.append(replace(label, text=value))
            else:
                labels += _parse_value(value, label)
    except _MALFORMED_JSON_ERRORS as error:
        raise LabelError(
            f"the label “{label.text[:40]}” is neither a class name nor Label Studio regions"
        ) from error
    return labels or [replace(label, text="")]


def parse_audio_url(text: str) -> str:
    """Return the file path in a Label Studio URL. A URL is never fetched."""
    if "://" not in text and not text.startswith(("/data/upload/", "/data/local-files")):
        return text
    try:
        url = urlsplit(text)
    except ValueError as error:
        raise LabelError(f"the audio URL “{text[:80]}” is invalid") from error
    return parse_qs(url.query).get("d", [unquote(url.path)])[0]


def get_upload_key(file_name: str) -> str:
    """Return what `file_name` has in common with its name after upload to Label Studio.

    An upload gains a hexadecimal prefix; spaces become underscores and punctuation is removed.
    """
    return re.sub(r"[^-\w.]", "", _UPLOAD_PREFIX.sub("", file_name).strip().replace(" ", "_"))


def format_labels(labels: Sequence[Label]) -> str:
    """Format one task for each audio file. Only confirmed labels are its `annotations`."""
    tasks: dict[str, JsonObject] = {}
    for index, label in enumerate(labels):
        url = _LOCAL_FILES_URL + quote(
            label.audio_path.replace("\\", "/").lstrip("/"), errors="replace"
        )
        task = tasks.setdefault(url, {"data": {"audio": url, "path": label.audio_path}})
        key = "annotations" if label.status is LabelStatus.CONFIRMED else "predictions"
        task.setdefault(key, [{"result": []}])[0]["result"].append(_format_region(label, index))
    for task in tasks.values():
        for prediction in task.get("predictions", []):
            prediction["model_version"] = _MODEL_VERSION
            if scores := [r["score"] for r in prediction["result"] if r["score"] is not None]:
                prediction["score"] = round(fmean(scores), 4)
    return json.dumps(list(tasks.values()), indent=1, ensure_ascii=False)


def _format_region(label: Label, index: int) -> JsonObject:
    value = {"start": label.start, "end": label.end, "labels": [label.text] if label.text else []}
    metadata = {
        "status": label.status,
        "origin": label.origin,
        "annotator": label.annotator,
        "text": [label.notes] if label.notes else None,
        "low_hz": label.low_hz,
        "high_hz": label.high_hz,
        "channel": label.channel,
    }
    region: JsonObject = {
        "id": f"r{index}",
        "from_name": "label",
        "to_name": "audio",
        "type": "labels",
        "value": value | {"channel": 0 if label.channel is None else label.channel - 1},
        "meta": {key: item for key, item in metadata.items() if item not in (None, "")},
    }
    if label.status is not LabelStatus.CONFIRMED:
        region["score"] = None if label.confidence is None else round(label.confidence, 4)
    return region


def _parse_task(task: JsonObject, location: str, result: ParseResult) -> None:
    audio_path = _find_audio_path(task["data"])
    region_count = 0
    for key, status in (
        ("annotations", LabelStatus.CONFIRMED),
        ("completions", LabelStatus.CONFIRMED),
        ("predictions", LabelStatus.PREDICTED),
    ):
        for entry in task.get(key) or []:
            if not isinstance(entry, dict):
                continue  # The export lists only the IDs of predictions.
            if entry.get("was_cancelled"):
                result.add_note("skipped, because the annotation was cancelled", location)
                continue
            if entry.get("last_action") == "rejected":
                result.add_note("skipped, because a reviewer rejected the annotation", location)
                continue
            for items in _group_by_region(entry.get("result") or []):
                region_count += 1
                template = Label(
                    0,
                    None,
                    "",
                    audio_path,
                    status,
                    annotator=_get_annotator(entry),
                    location=f"{location}, result {region_count}",
                )
                try:
                    result.labels += _parse_region(items, entry, template, result)
                except LabelError as error:
                    result.add_error(template.location, error)
                except _MALFORMED_JSON_ERRORS:
                    result.add_error(template.location, "it is not a Label Studio region")


def _find_audio_path(data: JsonObject) -> str:
    values = [data.get("path"), *data.values()]
    paths = (parse_audio_url(value) for value in values if isinstance(value, str))
    path = next(filter(is_audio_name, paths), None) or data.get("audio")
    if not path or not isinstance(path, str):
        raise LabelError("its data names no audio file")
    return parse_audio_url(path)


def _get_annotator(entry: JsonObject) -> str:
    user = entry.get("completed_by")
    user = user.get("email") if isinstance(user, dict) else user
    return "" if user is None else str(user)


def _group_by_region(items: list[JsonObject]) -> list[list[JsonObject]]:
    """Group the results that describe one region: its labels, choices and text."""
    groups: dict[object, list[JsonObject]] = {}
    for index, item in enumerate(items):
        if item.get("type") != "relation":
            span = item["value"].get("start"), item["value"].get("end")
            key = index if span[0] is None else (item.get("id"), span)
            groups.setdefault(key, []).append(item)
    return list(groups.values())


def _parse_region(
    items: list[JsonObject], entry: JsonObject, template: Label, result: ParseResult
) -> list[Label]:
    labelled = [item for item in items if "labels" in item["value"]] or items[:1]
    remarks = [
        str(remark)
        for item in items
        for key in ("choices", "text")
        if item not in labelled or key == "text"
        for remark in item["value"].get(key, [])
    ]
    labels = []
    for item in labelled:
        value, metadata = item["value"], item.get("meta") or {}
        if "start" not in value and not _get_class_names(value):
            result.add_note("skipped, because it has neither a span nor a class", template.location)
            continue
        stated = [parse_status_word(text) for text in (*remarks, metadata.get("status", ""))]
        if template.status is LabelStatus.CONFIRMED:
            # A submitted annotation supersedes the status that its prediction was exported with.
            status = combine_statuses(stated[:-1]) or template.status
        else:
            unconfirmed = (s for s in stated if s is not LabelStatus.CONFIRMED)
            status = combine_statuses(unconfirmed) or template.status
        score = None if status is LabelStatus.CONFIRMED else item.get("score", entry.get("score"))
        if score is not None and not 0 <= (score := float(score)) <= 1:
            result.add_note("the score is not between 0 and 1, so it is omitted", template.location)
            score = None
        low_hz, high_hz, channel = (metadata.get(key) for key in ("low_hz", "high_hz", "channel"))
        region = replace(
            template,
            status=status,
            confidence=score,
            low_hz=None if low_hz is None else abs(float(low_hz)),
            high_hz=None if high_hz is None else abs(float(high_hz)),
            channel=channel if isinstance(channel, int) and channel >= 1 else None,
            origin=str(metadata.get("origin", "")),
            annotator=template.annotator or str(metadata.get("annotator", "")),
            notes="; ".join([*map(str, metadata.get("text", [])), *remarks]),
        )
        for label in _parse_value(value, region):
            is_own_export = "status" in metadata
            text = (
                label.text
                if is_own_export
                else result.resolve_class_name(label.text, label.location)
            )
            if text is not None:
                labels.append(replace(label, text=text))
    return labels


def _get_class_names(value: JsonObject) -> list[str]:
    names = value.get("labels") or value.get("choices") or value.get("timeserieslabels") or []
    names = names or [path[-1] for path in value.get("taxonomy", [])]
    if not isinstance(names, list):
        raise LabelError(f"labels must be a list, got {str(names)[:40]!r}")
    return [str(name) for name in names]


def _parse_value(value: JsonObject, template: Label) -> list[Label]:
    """Return a copy of `template` for each class of a region or a whole-file choice."""
    if "start" in value:
        texts = [str(value.get(key, "")) for key in ("start", "end")]
        parser = NumberParser(texts, ",")
        start, end = parser.parse_time(texts[0], "start"), parser.parse_time(texts[1], "end")
        template = replace(template, start=start, end=end)
    elif not _get_class_names(value):
        raise LabelError("the region has neither a start nor a class")
    # Label Studio writes channel 0 also when the channels are not shown separately.
    if isinstance(channel := value.get("channel"), int) and channel > 0:
        template = replace(template, channel=channel + 1)
    return [replace(template, text=name) for name in _get_class_names(value) or [""]]
