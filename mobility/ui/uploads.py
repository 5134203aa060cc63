"""Uploads stay in memory. They are files, in the temporary folder, only while they are being read."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from streamlit.runtime.uploaded_file_manager import UploadedFile

from mobility.core import workspace

Given = Path | UploadedFile
_PREFIX = "mobility-upload-"
_MARK = ".made-by-mobility-lab"  # a name alone does not show whose a folder is
_LOCK = ".lock"  # the system frees it when the server dies
_in_use: set[Path] = set()


@contextmanager
def on_disk(files: Sequence[Given]) -> Iterator[list[Path]]:
    """Write uploads into one temporary folder, for as long as the block lasts. A path stays as it is."""
    paths: list[Path] = []
    with ExitStack() as stack:
        folder = None
        try:
            for file in files:
                if isinstance(file, Path):
                    paths.append(file)
                    continue
                folder = folder or stack.enter_context(_scratch())
                path = folder / (re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", file.name).strip(". ") or "file")
                paths.append(path.with_name(f"{len(paths)}-{path.name}") if path.exists() else path)
                paths[-1].write_bytes(file.getvalue())
        except OSError as error:
            raise workspace.write_error(Path(tempfile.gettempdir()), error) from error
        yield paths


@contextmanager
def cleared() -> Iterator[None]:
    """Wrap a server's run: delete the uploads that a killed server left, and at the end its own."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # another user's, or locked by a live server
            if not folder.is_symlink() and (folder / _MARK).is_file():
                with FileLock(folder / _LOCK, timeout=0):
                    pass
                shutil.rmtree(folder)
    try:
        yield
    finally:
        for folder in list(_in_use):
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _scratch() -> Iterator[Path]:
    _in_use.add(folder := Path(tempfile.mkdtemp(prefix=_PREFIX)))
    try:
        with FileLock(folder / _LOCK):
            (folder / _MARK).touch()
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        _in_use.discard(folder)
