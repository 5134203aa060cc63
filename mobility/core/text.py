"""Bytes as text, however a person saved them."""

from pathlib import Path

from mobility.core.errors import MobilityError

LARGEST_FILE_BYTES = 2**31


def encoding_of(content: bytes) -> str | None:
    """UTF-8, UTF-16 or Windows-1252, as a codec that drops a byte-order mark. None for anything else."""
    from charset_normalizer import from_bytes

    # Bytes that are valid UTF-8 are that, however odd the text. Windows-1252 fits almost any bytes.
    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100)
    found = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if found is None or (found.encoding == "cp1252" and found.chaos >= 0.5):
        return None
    return "utf_8_sig" if found.encoding == "utf_8" else found.encoding


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise MobilityError(f"{path.name} is over 2 GB, the limit for such a file. Split it.")
        content = path.read_bytes()
    except OSError as error:
        raise MobilityError(f"Could not read {path}: {error.strerror}. Check the path.") from None
    if not (encoding := encoding_of(content)):
        raise MobilityError(f"{path.name} is not text. Save it as UTF-8, uncompressed.")
    return content.decode(encoding)
