"""The paths by which exported tables name a project's recordings."""

from collections import Counter
from collections.abc import Callable, Mapping
from operator import attrgetter
from pathlib import PureWindowsPath

from protolab.domain.records import Recording
from protolab.domain.snapshot import Snapshot
from protolab.storage.media import MediaStore
from protolab.storage.paths import sanitize_file_name


def build_export_paths(snapshot: Snapshot, media: MediaStore) -> dict[int, str]:
    """Return the path that label files give each recording, by ID."""
    return _disambiguate_paths(snapshot.recordings, media.get_export_path)


def build_display_paths(snapshot: Snapshot) -> dict[int, str]:
    """Return the original path of each timeline recording, by ID, also if it is a stored copy."""
    recordings = {recording.id: recording for recording in snapshot.timeline_recordings}
    return _disambiguate_paths(recordings, attrgetter("path"))


def _disambiguate_paths(
    recordings: Mapping[int, Recording], get_path: Callable[[Recording], str]
) -> dict[int, str]:
    """Recordings of which only an equal name is known get their site or ID as a directory."""
    paths = {key: get_path(recording) for key, recording in recordings.items()}
    path_counts = Counter(paths.values())
    site_counts = Counter((recordings[key].site, path) for key, path in paths.items())
    for key, path in paths.items():
        if path_counts[path] > 1 and not PureWindowsPath(path).anchor:
            site = recordings[key].site
            is_site_unique = site and site_counts[site, path] == 1
            paths[key] = f"{sanitize_file_name(site) if is_site_unique else f'{key:x}'}/{path}"
    return paths
