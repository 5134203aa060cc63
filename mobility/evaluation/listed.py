"""Cases that a file lists, and the predictions that somebody else made for them."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from mobility.core.errors import MobilityError
from mobility.core.text import read_text
from mobility.core.wording import counted, first_few
from mobility.evaluation.case_ids import rows_of_cases
from mobility.evaluation.protocols import CaseFilter, Selection
from mobility.history import Timeline
from mobility.history.case import RANKING_LENGTH

LISTED = "listed"  # in place of a protocol's name


class Listed(BaseModel, coerce_numbers_to_str=True):
    """A line of a cases file."""

    case: str | None = None
    user: str = ""
    time: str = ""
    place: str | None = None


class Predicted(Listed):
    """A line of a predictions file."""

    ranking: list[str]
    probabilities: list[Annotated[float, Field(ge=0, le=1)]] | None = None
    new_places: list[str] | None = None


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
    if not isinstance(given, pd.DataFrame):
        return Path(given)
    from mobility.datasets.parsing.geodata import InputFrame

    return FrameFile(InputFrame(given).as_file().content())


def predictions_file(given: Path | str | pd.DataFrame) -> Path | FrameFile:
    if not isinstance(given, pd.DataFrame):
        return Path(given)
    from mobility.datasets.parsing.geodata import with_index

    fields = pd.DataFrame(with_index(given)).filter(list(Predicted.model_fields))
    return FrameFile(fields.to_json(orient="records", lines=True, date_format="iso").encode())


def read_cases(timeline: Timeline, path: Path | FrameFile) -> Listing:
    text = _text_of(path)
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter)
    try:
        rows = [(reader.line_num, row) for row in reader if any(cell.strip() for cell in row)]
    except csv.Error as error:
        raise MobilityError(f"{path.name} is not CSV ({error}). Save it with columns user,time.") from None
    header = [name.strip().lower() for name in rows[0][1]] if rows else []
    if not ({"user", "time"} <= set(header) or "case" in header):
        raise MobilityError(
            f"{path.name} needs a header row with the columns user and time, or case. Add one."
        )
    lines = {}
    for number, row in rows[1:]:
        cells = defaultdict(str, zip(header, map(str.strip, row), strict=False))
        lines[number] = Listed(**{name: cells[name] for name in Listed.model_fields})
    line_of_row, problems = _match(timeline, lines, None)
    return Listing(_selection(timeline, path, line_of_row, problems), tuple(problems), {})


def read_predictions(timeline: Timeline, path: Path | FrameFile, cases: Selection | None = None) -> Listing:
    """Given `cases`, the file answers those. Otherwise its lines are the cases."""
    lines = dict(_predictions(path))
    line_of_row, problems = _match(timeline, dict(lines), set(cases.rows.tolist()) if cases else None)
    known = timeline.dataset.place_numbers
    for number in set(line_of_row.values()):
        line = lines[number]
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


def _text_of(path: Path | FrameFile) -> str:
    return path.content.decode() if isinstance(path, FrameFile) else read_text(path)


def _predictions(path: Path | FrameFile) -> Iterator[tuple[int, Predicted]]:
    for number, text in enumerate(_text_of(path).split("\n"), 1):
        if not text.strip():
            continue
        try:
            line = Predicted.model_validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            raise MobilityError(
                f"Line {number} of {path.name} is not a prediction "
                f"({': '.join([*map(str, first['loc'][:1]), first['msg']])}). "
                'Write each line as {"user": ..., "time": ..., "ranking": [place, ...]}.'
            ) from None
        if not (line.case or (line.user and line.time)):
            raise MobilityError(
                f'Line {number} of {path.name} names no case. Give "user" and "time", or "case".'
            )
        if line.probabilities is not None and len(line.probabilities) != len(line.ranking):
            raise MobilityError(
                f"Line {number} of {path.name} has {len(line.probabilities)} probabilities for "
                f"{counted(len(line.ranking), 'place')}. Give one for each place, or none."
            )
        yield number, line


def _match(
    timeline: Timeline, lines: dict[int, Listed], cases: set[int] | None
) -> tuple[dict[int, int], list[LineProblem]]:
    """The line of each row that has one, among `cases` if given, and why the other lines have no row."""
    dataset, problems = timeline.dataset, []
    by_id = rows_of_cases(dataset, (line.case for line in lines.values() if line.case))
    # The lines that ask the same thing, under the rows that they could mean. The most exact choose first.
    exact, placed, vague = (defaultdict[tuple[Any, ...], list[int]](list) for _ in range(3))
    for number, line in lines.items():
        if line.case in by_id:
            exact[f"case {line.case}", "", by_id[line.case]].append(number)
        elif line.case and not (line.user and line.time):
            problems.append(LineProblem(number, "set aside: the dataset has no such case", line.case))
        else:
            try:
                time = timeline.clock.parse(line.time)
            except MobilityError:
                problems.append(LineProblem(number, "set aside: the time is not ISO 8601", line.time))
                continue
            missing = f"the user has no visit at that time{' to that place' if line.place else ''}"
            missing = missing if line.user in dataset.user_numbers else "the dataset has no such user"
            detail, found = (
                f"user {line.user} at {timeline.clock.iso(time)}",
                timeline.rows_at(line.user, time, line.place),
            )
            (placed if line.place else vague)[detail, missing, *found].append(number)

    matched: dict[int, int] = {}
    for (detail, missing, *found), numbers in (*exact.items(), *placed.items(), *vague.items()):
        wanted = [row for row in found if cases is None or row in cases]
        rows = [row for row in wanted if row not in matched]
        if not wanted:
            reason = "it is not one of the cases" if found else missing
        elif cases is not None and len(numbers) == 1 and rows:
            matched.update(dict.fromkeys(rows, numbers[0]))  # they are one question, so one answer serves
            continue
        elif len(numbers) < len(rows) and len(set(dataset.place[rows].tolist())) > 1:
            reason, rows = 'the user has several visits at that time, so add "case" or "place"', []
        else:
            reason = "an earlier line lists the same case"
        rows = rows[-len(numbers) :]  # of identical visits, the protocols also take the last
        matched.update(zip(rows, numbers, strict=False))
        problems += [LineProblem(number, f"set aside: {reason}", detail) for number in numbers[len(rows) :]]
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
