"""The files of the model that is fine-tuned: in a folder, or on Hugging Face's hub and in its cache."""

import hashlib
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.utils import disable_progress_bars

from mobility.core.errors import MobilityError

# Weights are read from safetensors alone, and no code is fetched, so a model cannot run anything.
_FILES = {"allow_patterns": ["*.safetensors", "*.json", "*.txt", "*.model"], "ignore_patterns": ["*/*"]}
_HASHED_BYTES = 1 << 20


class BaseModel:
    """A model by its hub name or its folder. Making one downloads nothing.

    Attributes:
        weights_bytes: The size of its weights.
        download_bytes: The size of the files that are not yet on this machine.
    """

    def __init__(self, name: str) -> None:
        self.name, self.download_bytes = name, 0
        if Path(name).expanduser().is_dir():
            self.weights_bytes = _size(Path(name).expanduser())
        else:
            self._look_up()
        if not self.weights_bytes:
            raise MobilityError(f"{name} has no weights in the safetensors format. Choose another base.")

    def _look_up(self) -> None:
        try:
            with disable_progress_bars():
                files = snapshot_download(self.name, dry_run=True, **_FILES)
        except (OSError, ValueError):  # the hub is out of reach, but an earlier download will do
            self.weights_bytes = _size(local_folder(self.name))
            return
        self.weights_bytes = sum(each.file_size for each in files if each.filename.endswith(".safetensors"))
        self.download_bytes = sum(each.file_size for each in files if each.will_download)

    def download(self) -> None:
        """Fetch whatever is missing into Hugging Face's cache."""
        if not self.download_bytes:
            return
        try:
            snapshot_download(self.name, **_FILES)
        except OSError as error:
            raise MobilityError(f"Could not download {self.name}: {error}") from error


def local_folder(name: str) -> Path:
    """Where a model's files are on this machine."""
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    try:
        cached = snapshot_download(name, local_files_only=True, **_FILES)
    except (OSError, ValueError) as error:
        raise MobilityError(
            f"The base model {name!r} is not a folder, and could not be had from Hugging Face's hub. "
            "Check its name and the connection. A gated model needs `hf auth login`."
        ) from error
    return Path(cached)


def weights_hash(folder: Path) -> str:
    """A hash of a model's weights. It reads 16 stretches of each file, since the whole may be many GB."""
    digest = hashlib.sha256()
    for path in sorted(folder.glob("*.safetensors")):
        with path.open("rb") as file:
            for stretch in range(16):
                file.seek(path.stat().st_size * stretch // 16)
                digest.update(file.read(_HASHED_BYTES))
    return digest.hexdigest()


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("*.safetensors"))
