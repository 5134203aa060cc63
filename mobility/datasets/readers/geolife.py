"""GeoLife: `Data/USER/Trajectory/*.plt`, with six lines of preamble and times in GMT."""

import hashlib
from itertools import groupby

import numpy as np
import pyarrow.compute as pc

from mobility.datasets import credits
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.rows import ONLY_USER, checked_rows, concat_rows
from mobility.datasets.parsing.table import Layout, line_origins, split
from mobility.datasets.parsing.values import flags
from mobility.datasets.readers.base import ImportInput, RawRows, Reader

_HEADER = ("lat", "lon", "zero", "altitude", "days", "date", "time")
_PREAMBLE_LINES = 6
_FIRST_YEAR = "2007"  # collection began in April 2007; a few tracks are dated 2000


def read(source: ImportInput) -> RawRows:
    """A user's many small files are split as one text, which is far quicker than one by one."""
    ledger, parts, done = source.ledger, [], 0
    layout = Layout(_HEADER, ",", quoted=False)
    owners: dict[bytes, set[str]] = {}
    for user, files in groupby(source.files, _user):
        tracks, origins = [], []
        for file in files:
            source.progress("Reading tracks", done := done + 1, len(source.files))
            track = b"".join(file.content().split(b"\n", _PREAMBLE_LINES)[_PREAMBLE_LINES:]).rstrip()
            if track:
                tracks.append(track if track.isascii() else track.decode(errors="replace").encode())
                origins.append(line_origins(track, ledger.origin(file.name, _PREAMBLE_LINES + 1)))
                owners.setdefault(hashlib.sha1(track, usedforsecurity=False).digest(), set()).add(user)
        table = split(b"\n".join(tracks), layout, np.concatenate([*origins, [0]]), ledger)
        year = pc.utf8_slice_codeunits(table.cells[table.column_numbers["date"]], 0, 4)
        early = flags(pc.and_(pc.less(year, _FIRST_YEAR), pc.utf8_is_digit(year)))
        table = table.without(early, "dated before GeoLife began", ledger)
        parts.append(checked_rows(table, ledger, user=user, utc=True))
    if shared := sum(len(users) > 1 for users in owners.values()):
        ledger.note(f"Tracks that several users share, fix for fix: {shared:,}. Each user keeps their copy.")
    return RawRows(concat_rows(parts))


def _user(file: InputFile) -> str:
    folders = [name for name in file.path.parent.parts if name.lower() != "trajectory"]
    return folders[-1] if folders else ONLY_USER


READER = Reader("GeoLife tracks", lambda file: file.suffix == ".plt", read, credits.GEOLIFE)
