"""Cases that a file lists, and the predictions that somebody else made for them.

Both are read as any table is, so they may be CSV, a workbook, JSON Lines, a JSON array or a DataFrame.
"""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from mobility.core.errors import MobilityError
from mobility.core.wording import counted, first_few
from mobility.evaluation.case_ids import rows_of_cases
from mobility.evaluation.protocols import CaseFilter, Selection
from mobility.history import Timeline
from mobility.history.case import RANKING_LENGTH

LISTED = "listed"  # in place of a protocol's name
_RANKING = re.compile(
    r"(?:ranking|predictions?|predicted|pred|answer|top|rank)(\d*)"
)  # or one of top1, top2...


class Listed(BaseModel, coerce_numbers_to_str=True):
    """A line of a cases file. `place` is the truth, which tells apart a user's visits at one time."""

    case: str = ""
    user: str = ""
    time: str = ""
    place: str = ""


class Predicted(Listed):
    """A line of a predictions file."""

    ranking: list[str]
    probabilities: list[Annotated[float, Field(ge=0, le=1)]] | None = None
    new_places: list[str] | None = None
    length: int = 0  # of the ranking as it was written, repeats included


@dataclass(frozen=True)
class LineProblem:
    """A line that could not be used, or was used with a reservation."""

    line: int
    reason: str
    detail: str


@dataclass(frozen=True)
class Listing:
    selection: Selection
    problems: tuple[LineProblem, ...]
    predictions: dict[int, Predicted]  # by row; empty for a cases file


@dataclass(frozen=True)
class FrameFile:
    """A DataFrame as the file that it would be saved as."""

    content: bytes
    name: str = "the DataFrame"

    def read_bytes(self) -> bytes:
        return self.content


def cases_file(given: Path | str | pd.DataFrame) -> Path | FrameFile:
    """A path as it is, or a frame as JSON Lines."""
    if not isinstance(given, pd.DataFrame):
        return Path(given)
    from mobility.datasets.parsing.geodata import with_index

    rows = pd.DataFrame(with_index(given))
    return FrameFile(
        rows.to_json(orient="records", lines=True, date_format="iso", default_handler=str).encode()
    )


predictions_file = cases_file


def read_cases(timeline: Timeline, path: Path | FrameFile) -> Listing:
    """The cases that a file lists."""
    lines = {number: Listed(**cells) for number, cells in _cells(path, timeline).items()}
    line_of_row, problems = _match(timeline, lines, None)
    return Listing(_selection(timeline, path, line_of_row, problems), tuple(problems), {})


def read_predictions(timeline: Timeline, path: Path | FrameFile, cases: Selection | None = None) -> Listing:
    """A file's answers to some `cases`, or else to the cases that its own lines name."""
    lines = {
        number: _prediction(timeline, path, number, cells) for number, cells in _cells(path, timeline).items()
    }
    line_of_row, problems = _match(timeline, dict(lines), set(cases.rows.tolist()) if cases else None)
    known = timeline.dataset.place_numbers
    for number in set(line_of_row.values()):
        written = lines[number]
        line = lines[number] = _without_repeats(written)
        if len(line.ranking) < len(written.ranking):
            problems.append(
                LineProblem(number, "kept, but with repeated places dropped", first_few(written.ranking))
            )
        named = (*line.ranking[:RANKING_LENGTH], *(line.new_places or ()))
        if unknown := [place for place in named if place not in known]:
            reason = "kept, but with a place id that the dataset lacks, which counts as a wrong answer"
            problems.append(LineProblem(number, reason, first_few(unknown)))
        if len(line.ranking) > RANKING_LENGTH:
            problems.append(
                LineProblem(number, "kept, but cut to the first 20 places", f"{len(line.ranking)}")
            )
    predictions = {row: lines[number] for row, number in line_of_row.items()}
    selection = _selection(timeline, path, line_of_row, problems)
    if cases:
        selection = replace(cases, notes=cases.notes + selection.notes)
    return Listing(selection, tuple(sorted(problems, key=lambda problem: problem.line)), predictions)


def _cells(path: Path | FrameFile, timeline: Timeline) -> dict[int, dict[str, str]]:
    """Each line's cells, by its number. Their keys are `Listed`'s fields, and the other headers."""
    # These are slow to import, and most runs have no file.
    from mobility.datasets.parsing.files import InputFile, existing
    from mobility.datasets.parsing.rows import named_cells

    file = (
        InputFile.at(existing(path)) if isinstance(path, Path) else InputFile.holding(path.name, path.content)
    )
    lines = named_cells(file, timeline.clock)
    if any("case" not in cells and not {"user", "time"} <= cells.keys() for cells in lines.values()):
        raise MobilityError(
            f"{path.name} needs the columns user and time, or case. Add a header that names them."
        )
    return lines


def _prediction(timeline: Timeline, path: Path | FrameFile, number: int, cells: dict[str, str]) -> Predicted:
    """A line of a predictions file. With no answer in it, as after a failed call, its ranking is empty."""
    ranks = sorted((int(found[1] or 0), key) for key in cells if (found := _RANKING.fullmatch(key)))
    titles = (
        ["ranking"]
        if "ranking" in cells
        else [key for rank, key in ranks if rank] or [key for _, key in ranks[:1]]
    )
    if not titles:
        raise MobilityError(
            f'{path.name} has no answers. Give each line a "ranking": one place, or several, best first.'
        )
    known = timeline.dataset.place_numbers
    ranking = [
        place
        for title in titles
        for place in ([cells[title]] if cells[title] in known else _items(cells[title]))
    ]
    lists = {"probabilities": cells.get("probabilities"), "new_places": cells.get("newplaces")}
    try:
        line = Predicted.model_validate(
            cells
            | {"ranking": ranking, "length": len(ranking)}
            | {name: _items(text) if text else None for name, text in lists.items()}
        )
    except ValidationError as error:
        fault = error.errors()[0]
        raise MobilityError(
            f"Line {number} of {path.name} is not a prediction ({fault['loc'][0]}: {fault['msg']})."
        ) from None
    if not (line.case or (line.user and line.time)):
        raise MobilityError(f'Line {number} of {path.name} names no case. Give "user" and "time", or "case".')
    if line.probabilities is not None and len(line.probabilities) != len(line.ranking):
        raise MobilityError(
            f"Line {number} of {path.name} has {len(line.probabilities)} probabilities for "
            f"{counted(len(line.ranking), 'place')}. Give one for each place, or none."
        )
    return line


def _items(cell: str) -> list[object]:
    """A list in one cell: as JSON or Python write it, or with commas, semicolons, bars or spaces between."""
    for parse in (json.loads, ast.literal_eval) if cell.startswith(("[", "(")) else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return [item for item in parse(cell) if item is not None]
    cell = re.sub(r"^(-?\d+)\.0$", r"\1", cell)  # pandas writes 5 so, in a column with a gap
    parts = re.split(r"[,;|]" if re.search(r"[,;|]", cell) else r"\s", cell.strip("[]"))
    return [item for part in parts if (item := part.strip(" '\""))]


def _without_repeats(line: Predicted) -> Predicted:
    """A line with each place kept where it first occurs, as a method's own ranking is."""
    first_at: dict[str, int] = {}
    for at, place in enumerate(line.ranking):
        first_at.setdefault(place, at)
    probabilities = line.probabilities and [line.probabilities[at] for at in first_at.values()]
    return line.model_copy(update={"ranking": list(first_at), "probabilities": probabilities})


class _Asked(NamedTuple):
    """What a line asks about: the rows that it could mean. Lines that ask the same thing are equal."""

    exactness: int  # 0 for a case's id, 1 for a user, time and place, and 2 for a user and time
    rows: tuple[int, ...]
    detail: str
    why_none: str = ""


def _asked(timeline: Timeline, line: Listed, rows_by_id: dict[str, int]) -> _Asked:
    if line.case in rows_by_id:
        return _Asked(0, (rows_by_id[line.case],), f"case {line.case}")
    if line.case and not (line.user and line.time):
        return _Asked(0, (), line.case, "the dataset has no such case")
    try:
        time = _seconds(timeline, line.time)
    except MobilityError:
        return _Asked(0, (), line.time, "the time is neither ISO 8601 nor seconds since 1970")
    if line.user not in timeline.dataset.user_numbers:
        why_none = "the dataset has no such user"
    else:
        why_none = f"the user has no visit at that time{' to that place' if line.place else ''}"
    rows = tuple(timeline.rows_at(line.user, time, line.place))
    return _Asked(1 if line.place else 2, rows, f"user {line.user} at {timeline.clock.iso(time)}", why_none)


def _seconds(timeline: Timeline, written: str) -> int:
    """A time in ISO 8601, or since 1970: in seconds, as methods get it, or in milliseconds."""
    if found := re.fullmatch(r"(\d{9,10})(\d{3})?(\.\d+)?", written):
        return int(found[1])
    return timeline.clock.parse(written)


def _match(
    timeline: Timeline, lines: dict[int, Listed], cases: set[int] | None
) -> tuple[dict[int, int], list[LineProblem]]:
    """The line of each row that has one, among `cases` if given, and why the other lines have no row."""
    dataset = timeline.dataset
    rows_by_id = rows_of_cases(dataset, (line.case for line in lines.values() if line.case))
    lines_asking: dict[_Asked, list[int]] = defaultdict(list)
    for number, line in lines.items():
        lines_asking[_asked(timeline, line, rows_by_id)].append(number)

    matched: dict[int, int] = {}
    problems: list[LineProblem] = []
    for asked in sorted(lines_asking, key=lambda asked: asked.exactness):  # the most exact choose first
        numbers = lines_asking[asked]
        wanted = [row for row in asked.rows if cases is None or row in cases]
        rows = [row for row in wanted if row not in matched]
        if not wanted:
            reason = "it is not one of the cases" if asked.rows else asked.why_none
        elif cases is not None and len(numbers) == 1 and rows:
            matched.update(dict.fromkeys(rows, numbers[0]))  # they are one question, so one answer serves
            continue
        elif len(numbers) < len(rows) and len(set(dataset.place[rows].tolist())) > 1:
            reason, rows = 'the user has several visits at that time, so add "case" or "place"', []
        else:
            reason = "an earlier line lists the same case"
        rows = rows[-len(numbers) :]  # of identical visits, the protocols also take the last
        matched.update(zip(rows, numbers, strict=False))
        problems += [
            LineProblem(number, f"set aside: {reason}", asked.detail) for number in numbers[len(rows) :]
        ]
    return matched, problems


def _selection(
    timeline: Timeline, path: Path | FrameFile, rows: dict[int, int], problems: list[LineProblem]
) -> Selection:
    notes = _summaries(problems)
    if not rows:
        raise MobilityError(
            f"{path.name} lists no case of {timeline.dataset.info.name!r}. "
            + " ".join([*notes, "Check the dataset, the ids and the times' offsets."])
        )
    cases = CaseFilter(timeline, LISTED)
    cases.take("Listed in the file", np.array(list(rows), np.int64))
    return replace(cases.selection(), notes=notes)


def _summaries(problems: Sequence[LineProblem]) -> tuple[str, ...]:
    by_reason: dict[str, list[LineProblem]] = defaultdict(list)
    for problem in sorted(problems, key=lambda problem: problem.line):
        by_reason[problem.reason].append(problem)
    return tuple(
        f"{counted(len(alike), 'line')} {reason} (first: line {alike[0].line}, {alike[0].detail[:80]})."
        for reason, alike in by_reason.items()
    )
