"""How much a file on disk may unpack to, so that a tiny one cannot take all the memory."""

import bz2
import io
import lzma
import zipfile
import zlib
from copy import copy
from typing import IO, Any

from mobility.core.errors import MobilityError
from mobility.datasets.options import FREE_BYTES, MAX_FILE_BYTES, MAX_UNPACK_RATIO


class UnpackLimit:
    """An archive's members share one allowance, however they are compressed in turn."""

    def __init__(self, name: str, stored: int) -> None:
        self._name, self._left = name, FREE_BYTES + MAX_UNPACK_RATIO * stored
        self._sizes: dict[object, int] = {}

    def count(self, part: object, size: int) -> None:
        """Note that a part unpacks to at least `size` bytes."""
        more = max(0, size - self._sizes.get(part, 0))
        self._sizes[part] = self._sizes.get(part, 0) + more
        self._left -= more
        if self._left < 0:
            raise MobilityError(
                f"{self._name} unpacks to more than {MAX_UNPACK_RATIO} times its size, the limit. "
                "If it is real data, unpack it or save it as CSV, and import that."
            )


class LimitedStream(io.RawIOBase):
    """A stream that a library reads as it likes, and that is charged for each read before it is made."""

    def __init__(self, stream: IO[bytes], limit: UnpackLimit) -> None:
        self._stream, self._packing = stream, limit

    def read(self, size: int = -1) -> bytes:
        self._packing.count(self, self.tell() + size)
        return self._stream.read(size)

    def seek(self, offset: int, whence: int = 0) -> int:
        self._packing.count(self, offset)
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()

    def seekable(self) -> bool:
        return True


def open_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    """`zipfile` unpacks bzip2 and LZMA with no limit, however little is asked for."""
    if entry.compress_type not in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        return archive.open(entry)
    raw: Any = copy(entry)
    raw.compress_type, raw.file_size = zipfile.ZIP_STORED, entry.compress_size
    del raw.CRC  # it is that of the unpacked bytes, which are checked below
    packed = archive.open(raw).read()
    if entry.compress_type == zipfile.ZIP_BZIP2:
        unpack: Any = bz2.BZ2Decompressor()
    else:  # a zip has a version and the filter's properties, where an .lzma file has those and the size
        unpack, packed = (
            lzma.LZMADecompressor(memlimit=MAX_FILE_BYTES),
            packed[4:9] + b"\xff" * 8 + packed[9:],
        )
    UnpackLimit(entry.filename, entry.compress_size).count(entry, entry.file_size)
    if entry.file_size > MAX_FILE_BYTES:
        raise too_large(entry.filename)
    content = unpack.decompress(packed, entry.file_size)
    if zlib.crc32(content) != entry.CRC:
        raise zipfile.BadZipFile(f"{entry.filename} is not what the archive says it is")
    return io.BytesIO(content)


def too_large(name: str) -> MobilityError:
    return MobilityError(
        f"{name} holds more than {MAX_FILE_BYTES / 2**30:g} GB, the limit for one file. "
        "Split it, or leave out what is not needed."
    )
