"""What a reader is given, and what it hands back."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from mobility.core.geography import Surface
from mobility.core.progress import Progress
from mobility.datasets.options import ImportOptions, UserFrom, surface_of
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.ledger import Ledger
from mobility.datasets.tessellation import Tessellation


@dataclass(frozen=True)
class ImportInput:
    files: list[InputFile]  # those to read
    place_files: list[InputFile]  # from the option `places`, and the reader's companions
    options: ImportOptions
    ledger: Ledger
    progress: Progress
    recognised: list[InputFile]  # `files`, and those that the option `member` left out

    @property
    def surface(self) -> Surface:
        return surface_of(self.options)


@dataclass(frozen=True)
class RawRows:
    """`rows` is `concat_rows(checked_rows(...))`, in the order of the files.

    Its columns are `user`, `time`, `basis` (a `TimeBasis`), `x`, `y` and `origin`, with
    `place`, `name` and `category` where the source has them. Rows without `place` are GPS fixes.
    """

    rows: pd.DataFrame
    are_visits: bool = False  # rows without `place` that are not to be gathered into slots
    tessellation: Tessellation | None = None  # the publisher's own grid
    pois: pd.DataFrame | None = None  # the place files, if the reader has read them: x, y, category, count
    nominal_dates: bool = False
    cohort: tuple[str, ...] = ()
    # For the question that is asked if people turn out to be merged.
    user_column: str = ""
    spare_columns: tuple[str, ...] = ()
    user_rules: tuple[UserFrom, ...] = ()


@dataclass(frozen=True)
class Reader:
    title: str
    recognises: Callable[[InputFile], bool]
    read: Callable[[ImportInput], RawRows]
    credit: str = ""
    is_companion: Callable[[InputFile], bool] = lambda file: False  # describes places, and holds no visits
    beside: str = ""  # a pattern for the companions that are looked for beside a file, from its stem
    one_file_each: bool = False  # the publisher ships several datasets side by side
    has_columns: bool = False  # that the user may have to name
