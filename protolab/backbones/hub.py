"""Models from the Hugging Face hub. Only `download_model` uses the network."""

import importlib.util
import io
import threading
from pathlib import Path
from typing import Any

from protolab.backbones.catalog import HubModel
from protolab.common.errors import DownloadError, ModelError
from protolab.common.extras import format_install_hint
from protolab.common.jobs import Job, Progress

_CONVERSION_BOT = "SFconvertbot"
_POLL_INTERVAL_SECONDS = 0.1


def require_extra(extra: str, *modules: str) -> None:
    """Raise `ModelError` with the install command for `extra` if one of `modules` is missing."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise ModelError(f"This needs {module}. {format_install_hint(extra)}")


def find_cached_model(model: HubModel) -> Path | None:
    """Return the directory of a cached revision that has all of the model's files."""
    if importlib.util.find_spec("huggingface_hub") is None:
        return None
    from huggingface_hub import try_to_load_from_cache

    first_file = try_to_load_from_cache(model.repository, model.files[0])
    revisions = Path(first_file).parents[1].iterdir() if isinstance(first_file, str) else ()
    for directory in revisions:
        if all((directory / name).is_file() for name in model.files):
            return directory
    return None


def require_cached_model(model: HubModel) -> Path:
    require_extra("models", "transformers")
    directory = find_cached_model(model)
    if directory is None:
        raise ModelError(
            f"This needs {model.name} ({model.size_megabytes} MB), which is not on this machine. "
            "Download it under Model ▸ Models, or name it with --backbone."
        )
    return directory


def download_model(model: HubModel) -> Job[Path]:
    """Download the model's missing files and return its directory.

    Closing the job cancels it. Completed files are kept; a partial file starts again next time.
    """
    require_extra("models", "transformers", "huggingface_hub")
    if directory := find_cached_model(model):
        return directory
    thread = DownloadThread(model)
    thread.start()
    try:
        while thread.is_alive():
            megabytes = min(round(thread.byte_count / 1e6), model.size_megabytes)
            yield Progress(f"Downloading {model.name}", megabytes, model.size_megabytes)
            thread.join(_POLL_INTERVAL_SECONDS)
    finally:
        thread.is_cancelled = True
    if directory := find_cached_model(model):
        return directory
    raise DownloadError(
        f"Could not download {model.name} from huggingface.co/{model.repository}. Check the "
        f"connection and the disk, and try again. ({thread.error_message})"
    )


class DownloadThread(threading.Thread):
    def __init__(self, model: HubModel) -> None:
        super().__init__(name="download", daemon=True)
        self._model = model
        self._transferred_byte_count = self._written_byte_count = 0.0
        self.is_cancelled = False
        self.error_message = ""

    @property
    def byte_count(self) -> float:
        """The hub reports each byte twice: when it is transferred and when it is written."""
        return max(self._transferred_byte_count, self._written_byte_count)

    def run(self) -> None:
        from huggingface_hub.errors import RemoteEntryNotFoundError

        try:
            try:
                self._download_revision("main")
            except RemoteEntryNotFoundError:
                self._download_revision(_find_safetensors_revision(self._model.repository))
        except Exception as error:  # The hub client's exceptions have no common base class.
            self.error_message = str(error).strip().partition("\n")[0]

    def create_progress_class(self) -> type:
        """Return a silent `tqdm_class` that counts bytes and raises after cancellation."""
        from tqdm import tqdm

        record_bytes = self._record_bytes

        class ByteCounter(tqdm):  # type: ignore[type-arg]
            def __init__(self, *args: Any, **options: Any) -> None:
                super().__init__(total=options.get("total"), file=io.StringIO())

            def update(self, n: float | None = 1) -> None:
                record_bytes(transferred=0, written=n or 0)

            def update_transfer(self, n: float | None = 1) -> None:
                record_bytes(transferred=n or 0, written=0)

            def set_transfer_postfix_str(self, postfix: str, refresh: bool = False) -> None:
                """Called by the hub on any class that has `update_transfer`."""

        return ByteCounter

    def _record_bytes(self, transferred: float, written: float) -> None:
        if self.is_cancelled:
            raise InterruptedError("cancelled")
        self._transferred_byte_count += transferred
        self._written_byte_count += written

    def _download_revision(self, revision: str) -> None:
        from huggingface_hub import hf_hub_download

        progress_class = self.create_progress_class()
        for filename in self._model.files:
            if not self.is_cancelled:
                hf_hub_download(
                    self._model.repository, filename, revision=revision, tqdm_class=progress_class
                )


def _find_safetensors_revision(repository: str) -> str:
    """Return the pull request in which the hub's bot converted pickled weights to safetensors."""
    from huggingface_hub import get_repo_discussions

    for discussion in get_repo_discussions(repository, author=_CONVERSION_BOT):
        is_open_conversion = discussion.author == _CONVERSION_BOT and discussion.status == "open"
        if is_open_conversion and discussion.git_reference:
            return discussion.git_reference
    raise DownloadError("its weights are not available as safetensors")
