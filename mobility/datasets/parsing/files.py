"""The files behind the paths that a user gave: in folders, in archives, and compressed."""

import bz2
import gzip
import io
import json
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice, takewhile
from pathlib import Path, PurePosixPath
from typing import IO, Any

from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.core.text import encoding_of
from mobility.datasets.options import FIRST_ROWS, MAX_FILE_BYTES, MAX_FILES, PathLike
from mobility.datasets.parsing.limits import LimitedStream, UnpackLimit, open_member, too_large

_UNPACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_MAGIC: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7": lzma.open}
_TAR_ENDINGS = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_HIDDEN = re.compile(r"/(\.[^/.]|~\$|__MACOSX)")
_LINED = (".csv", ".tsv", ".tab", ".txt", ".plt", "")
_JSON = re.compile(r'\{\s*["}]|\[\s*(\{|\[|\]|"[^"]*"\s*[,\]]|[-\d.]+\s*,)')
_UNREADABLE = (
    "Could not read {name}: {cause}. Check that it is complete and that you may read it, or get a fresh copy."
)
_HEAD_BYTES = 2**18
_BLOCK_BYTES = 2**24


@dataclass(eq=False)
class InputFile:
    """One file to import, wherever it lies and however it is compressed."""

    name: str  # as shown to people; inside a folder or an archive it includes the way there
    size: int  # as stored, which may be compressed
    opener: Callable[[], IO[bytes] | None]
    limit: UnpackLimit  # of the file on disk that is, or holds, this one
    encoding: str | None = None
    named: bool = False  # the user gave this very file, and not something that holds it
    assumed_windows_1252: bool = False
    header: list[str] | None = None  # kept by `text_header`, since every reader asks for it

    @classmethod
    def at(cls, path: Path, name: str = "") -> "InputFile":
        name, size = name or path.name, path.stat().st_size
        return cls(name, size, lambda: path.open("rb"), UnpackLimit(name, size), named=True)

    @classmethod
    def holding(cls, name: str, content: bytes) -> "InputFile":
        limit = UnpackLimit(name, len(content))
        return cls(name, len(content), lambda: io.BytesIO(content), limit, "utf-8", named=True)

    @cached_property
    def path(self) -> PurePosixPath:
        """The name without a compression's ending."""
        path = PurePosixPath(self.name)
        return path.with_suffix("") if path.suffix.lower() in _UNPACKERS else path

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def content(self) -> bytes:
        """The whole file, unpacked."""
        pieces: list[bytes] = []
        with self._open() as (stream, _):
            while self.size <= MAX_FILE_BYTES and len(pieces) * _BLOCK_BYTES <= MAX_FILE_BYTES:
                pieces.append(stream.read(_BLOCK_BYTES))
                self.limit.count(self.name, sum(map(len, pieces)))
                if len(pieces[-1]) < _BLOCK_BYTES:
                    return b"".join(pieces)
                if self.suffix in _LINED and b"\n" not in pieces[-1] and b"\r" not in pieces[-1]:
                    raise self._endless_line()
        raise too_large(self.name)

    def _endless_line(self) -> MobilityError:
        return MobilityError(
            f"{self.name} has a line of more than {_BLOCK_BYTES >> 20} MB, the limit. "
            "Check that it is the right file."
        )

    def text(self) -> bytes:
        """The whole file as UTF-8, with plain line ends."""
        content = self.content()
        with self._decoding():
            return io.TextIOWrapper(io.BytesIO(content), self._encoding_of(content)).read().encode()

    def blocks(self) -> Iterator[tuple[bytes, int]]:
        """The text in runs of whole lines, each with the count of stored bytes read so far."""
        with self._open() as (stream, stored), self._decoding():
            text = io.TextIOWrapper(stream, self._encoding_of(self._head))
            while block := text.read(_BLOCK_BYTES):
                rest = text.readline(_BLOCK_BYTES)
                self.limit.count(self.name, stream.tell())
                if len(rest) == _BLOCK_BYTES:
                    raise self._endless_line()
                yield (block + rest).encode(), stored.tell()

    @cached_property
    def first_lines(self) -> list[str]:
        """Enough to recognise a layout by. A file that is not text has none."""
        try:
            encoding = self._encoding_of(self._head)
        except MobilityError:
            if self.named and b"\0" not in self._head:
                raise
            return []
        text = io.TextIOWrapper(io.BytesIO(self._head), encoding, errors="replace")
        with self._decoding():
            return [line.rstrip("\n").lstrip("\ufeff") for line in islice(text, FIRST_ROWS)]

    @cached_property
    def opening(self) -> str:
        """The start of the text, on one line."""
        return "".join(line[:4000] for line in self.first_lines)[:4000].lstrip()

    @property
    def is_json(self) -> bool:
        return bool(_JSON.match(self.opening))

    def json(self, compact: Callable[[dict[str, Any]], Any] | None = None) -> Any:
        """The file as one JSON value. Each object is replaced by what `compact` makes of it."""
        message = "{name} is not valid JSON ({cause}). Export it again."
        with refusing(self.name, message, ValueError, RecursionError):
            return json.loads(self.text().decode(), object_hook=compact)

    @cached_property
    def _head(self) -> bytes:
        with self._open() as (stream, _):
            head = stream.read(_HEAD_BYTES)
        end = head.rfind(b"\n")  # an even cut at a line's end splits no character, even in UTF-16
        return head[: end + end % 2] if len(head) == _HEAD_BYTES and end > 0 else head

    def _encoding_of(self, content: bytes) -> str:
        if self.encoding:
            return self.encoding
        if not (found := encoding_of(content)):
            raise self._undecodable()
        self.assumed_windows_1252 |= found == "cp1252"
        return found

    def _undecodable(self) -> MobilityError:
        return MobilityError(
            f"{self.name} is not text in {self.encoding or 'UTF-8, UTF-16 or Windows-1252'}. "
            f"Save it as UTF-8, or name its encoding, as in {option('encoding', 'shift_jis')}."
        )

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise self._undecodable() from None

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        with refusing(self.name, _UNREADABLE, *DAMAGE), self.opener() or io.BytesIO() as stored:
            unpack = _UNPACKERS.get(PurePosixPath(self.name).suffix.lower())
            yield unpack(stored) if unpack else stored, stored


def existing(path: PathLike) -> Path:
    found = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    if not os.path.exists(found):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        raise MobilityError(f"There is no file or folder at {found}. Check the path.")
    return found


def shared_start(sequences: Iterable[Sequence[str]]) -> list[str]:
    """The items that all the sequences start with, such as the folders above some files."""
    alike = takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False))
    return [items[0] for items in alike]


def named_paths(paths: Sequence[PathLike]) -> dict[Path, str]:
    """Each different path, with a name that leaves out the folders that they all share."""
    distinct = [Path(os.path.abspath(existing(path))) for path in paths]  # noqa: PTH100 (links are kept)
    shared = len(shared_start(path.parent.parts for path in distinct))
    return {path: "/".join(path.parts[shared:]) for path in distinct}


def find_files(paths: Sequence[PathLike], archives: ExitStack, encoding: str | None) -> list[InputFile]:
    """The files at or inside each path. Archives stay open until `archives` closes."""
    files = []
    for path, top in named_paths(paths).items():
        with refusing(top, _UNREADABLE, *DAMAGE):
            members = list(islice(_members(path, top, archives), MAX_FILES + 1))
        if len(members) > MAX_FILES:
            raise MobilityError(f"{top} holds more than {MAX_FILES:,} files, the limit. Import a part of it.")
        for file in sorted(members, key=lambda member: member.name):
            if not _HIDDEN.search(file.name, len(top)):
                file.encoding, file.named = encoding, file.name == top
                files.append(file)
    return files


def _members(path: Path, name: str, archives: ExitStack) -> Iterator[InputFile]:
    whole = InputFile.at(path, name)
    if path.is_dir():
        for child in path.iterdir():
            if child.is_file() or (child.is_dir() and not child.is_symlink()):
                yield from _members(child, f"{name}/{child.name}", archives)
    elif name.lower().endswith(".zip"):
        for member in _zipped(path, whole, archives):
            # A repository's download may hold a zip of its own.
            is_zip = member.name.lower().endswith(".zip") and not _HIDDEN.search(member.name, len(name))
            if is_zip and zipfile.is_zipfile(content := io.BytesIO(member.content())):
                yield from _zipped(content, member, archives)
            else:
                yield member
    elif name.lower().endswith(_TAR_ENDINGS):
        stored = archives.enter_context(path.open("rb"))
        unpack = next((way for magic, way in _MAGIC.items() if stored.peek(6).startswith(magic)), None)
        # Listing a tar unpacks it, and a header can be as large as it likes.
        stream: Any = LimitedStream(unpack(stored) if unpack else stored, UnpackLimit(name, whole.size))
        tar = archives.enter_context(tarfile.open(fileobj=stream, mode="r:"))  # noqa: SIM115
        for entry in filter(tarfile.TarInfo.isfile, tar):
            yield InputFile(f"{name}/{entry.name}", entry.size, partial(tar.extractfile, entry), whole.limit)
    else:
        yield whole


def _zipped(source: Path | IO[bytes], whole: InputFile, archives: ExitStack) -> Iterator[InputFile]:
    archive = archives.enter_context(zipfile.ZipFile(source))
    for entry in archive.infolist():
        if not entry.is_dir():
            opener = partial(open_member, archive, entry)
            yield InputFile(f"{whole.name}/{entry.filename}", entry.file_size, opener, whole.limit)


@contextmanager
def refusing(name: str, message: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn a library's errors about a file into our message, with its `{name}` and their `{cause}`."""
    try:
        yield
    except errors as error:
        cause = str(getattr(error, "strerror", None) or error)[:200]
        raise MobilityError(message.format(name=name, cause=cause)) from error
