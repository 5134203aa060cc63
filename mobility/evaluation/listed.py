"""Reading a file that lists cases, or someone's predictions for them, and the ids that such files use.

Both are read as any table is, so they may be CSV, a workbook, JSON Lines, a JSON array or a DataFrame.
"""

import ast
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, Field, ValidationError

from mobility.core.arrays import Ints, Ranking
from mobility.core.errors import MobilityError
from mobility.core.wording import counted, first_few
from mobility.datasets.model import Dataset
from mobility.evaluation.protocols import CaseFilter, Selection
from mobility.evaluation.scoring.metrics import depth_of
from mobility.history import Timeline
from mobility.history.case import RANKING_LENGTH
from mobility.tracing.events import Answered

LISTED = "listed"  # in place of a protocol's name
Source: TypeAlias = Path | str | pd.DataFrame
Fields = dict[str, str]  # a line's cells, by their simplified headers

_ID_DIGITS = 14  # they follow a letter, so that no spreadsheet takes an id for a number
_CASE_ID = re.compile(f"c[0-9a-f]{{{_ID_DIGITS}}}")
_ANSWER_HEADER = re.compile(r"(?:ranking|predictions?|predicted|pred|answer|top|rank)(\d*)")
_SINCE_1970 = re.compile(r"(\d{9,10})(\d{3})?(\.\d+)?")  # in seconds or milliseconds


@dataclass(frozen=True)
class LineProblem:
    """A line that could not be used, or was used with a reservation."""

    line: int
    reason: str
    detail: str


@dataclass(frozen=True)
class Predictions:
    """What a predictions file holds."""

    selection: Selection
    problems: tuple[LineProblem, ...]
    answers: dict[int, Answered]  # by the case's row
    place_ids: list[str]  # the dataset's, and then those that only the file has
    depth: int  # the rank at which the answers were cut
    sha256: str


def file_name(source: Source) -> str:
    return "the DataFrame" if isinstance(source, pd.DataFrame) else Path(source).name


def read_cases(timeline: Timeline, source: Source) -> tuple[Selection, tuple[LineProblem, ...]]:
    """The cases that a file lists, and the lines that name none."""
    lines, _ = _read_lines(timeline, source)
    line_of_row, problems = _match(timeline, lines, None)
    return _selection(timeline, file_name(source), line_of_row, problems), tuple(problems)


def read_predictions(timeline: Timeline, source: Source, cases: Selection | None = None) -> Predictions:
    """A file's answers to some `cases`, or else to the cases that its own lines name."""
    name = file_name(source)
    lines, sha256 = _read_lines(timeline, source)
    reader = _AnswerReader(timeline.dataset, name, headers=next(iter(lines.values()), {}))
    given = {number: reader.read(number, line) for number, line in lines.items()}

    line_of_row, problems = _match(timeline, lines, set(cases.rows.tolist()) if cases else None)
    for number in set(line_of_row.values()):
        problems += given[number].problems
    selection = _selection(timeline, name, line_of_row, problems)
    return Predictions(
        selection=replace(cases, notes=cases.notes + selection.notes) if cases else selection,
        problems=tuple(sorted(problems, key=lambda problem: problem.line)),
        answers={row: given[number].answer for row, number in line_of_row.items()},
        place_ids=list(reader.place_numbers),
        depth=depth_of([given[number].length for number in line_of_row.values()]),
        sha256=sha256,
    )


def case_ids(dataset: Dataset, rows: Ints) -> list[str]:
    """An id for each of these cases. It is made from the user and the time, and never from the truth."""
    return [f"c{key:0{_ID_DIGITS}x}" for key in _case_keys(dataset)[rows].tolist()]


def _rows_by_id(dataset: Dataset, ids: Iterable[str]) -> dict[str, int]:
    """The row of each of these that is a case's id."""
    wanted = [int(each[1:], 16) for each in ids if _CASE_ID.fullmatch(each)]
    if not wanted:
        return {}
    rows = np.flatnonzero(np.isin(_case_keys(dataset), np.array(wanted, np.uint64)))
    return dict(zip(case_ids(dataset, rows), rows.tolist(), strict=True))


def _case_keys(dataset: Dataset) -> NDArray[np.uint64]:
    """A hash of each visit's user, time and turn at that time. Users' files hold these: never change it."""
    digests = b"".join(hashlib.sha256(user.encode()).digest()[:8] for user in dataset.user_ids)
    turn = pd.Series(dataset.user).groupby([dataset.user, dataset.time], sort=False).cumcount().to_numpy()
    keys = np.frombuffer(digests, "<u8")[dataset.user]
    for column in (dataset.time, turn):  # SplitMix64's mixing
        keys = keys + column.astype(np.uint64)
        keys = (keys ^ keys >> 30) * np.uint64(0xBF58476D1CE4E5B9)
        keys = (keys ^ keys >> 27) * np.uint64(0x94D049BB133111EB)
        keys ^= keys >> 31
    return keys >> 64 - 4 * _ID_DIGITS


def _read_lines(timeline: Timeline, source: Source) -> tuple[dict[int, Fields], str]:
    """A file's lines by their numbers, and a hash of its content. A frame is read as JSON Lines."""
    # These are slow to import, and most runs have no file.
    from mobility.datasets.parsing.files import InputFile, existing
    from mobility.datasets.parsing.geodata import with_index
    from mobility.datasets.parsing.rows import named_cells

    if isinstance(source, pd.DataFrame):
        rows = pd.DataFrame(with_index(source))
        content = rows.to_json(orient="records", lines=True, date_format="iso", default_handler=str).encode()
        lines = named_cells(InputFile.holding(file_name(source), content), timeline.clock)
    else:
        path = existing(source)
        lines = named_cells(InputFile.at(path), timeline.clock)
        content = path.read_bytes()
    headers = next(iter(lines.values()), {}).keys()
    if headers and "case" not in headers and not {"user", "time"} <= headers:
        raise MobilityError(
            f"{file_name(source)} needs the columns user and time, or case. Add a header that names them."
        )
    return lines, hashlib.sha256(content).hexdigest()


class _Lists(BaseModel, coerce_numbers_to_str=True):
    """The lists in a line of a predictions file."""

    ranking: list[str]
    probabilities: list[Annotated[float, Field(ge=0, le=1)]] | None
    new_places: list[str] | None


class _GivenAnswer(NamedTuple):
    answer: Answered
    length: int  # of the ranking as it was written, repeats included
    problems: tuple[LineProblem, ...]


class _AnswerReader:
    """Reads the answer in each line of a predictions file.

    Attributes:
        place_numbers: The dataset's. An id that it lacks gets the next number, so that it keeps its rank in
            the answer, and is simply wrong.
    """

    def __init__(self, dataset: Dataset, name: str, headers: Iterable[str]) -> None:
        self._name, self._known = name, dataset.place_numbers
        self._answer_headers = _answer_headers(headers)
        self.place_numbers = dict(self._known)

    def read(self, number: int, line: Fields) -> _GivenAnswer:
        """A line's answer. With none in it, as after a failed call, the ranking is empty."""
        written, problems = self._checked(number, line), []
        # Each place is kept where it first occurs, as in a method's own ranking.
        places = list(dict.fromkeys(written.ranking))
        ranking = places[:RANKING_LENGTH]
        if len(places) < len(written.ranking):
            reason = "kept, but with repeated places dropped"
            problems.append(LineProblem(number, reason, first_few(written.ranking)))
        if unknown := [place for place in ranking + (written.new_places or []) if place not in self._known]:
            reason = "kept, but with a place id that the dataset lacks, which counts as a wrong answer"
            problems.append(LineProblem(number, reason, first_few(unknown)))
            for place in unknown:
                self.place_numbers.setdefault(place, len(self.place_numbers))
        if len(places) > RANKING_LENGTH:
            problems.append(LineProblem(number, "kept, but cut to the first 20 places", str(len(places))))

        probabilities = None
        if written.probabilities is not None:
            probabilities = tuple(written.probabilities[written.ranking.index(place)] for place in ranking)
        new_places = None if written.new_places is None else self._numbered(written.new_places)
        answer = Answered(self._numbered(ranking), probabilities, new_places)
        return _GivenAnswer(answer, len(written.ranking), tuple(problems))

    def _numbered(self, places: list[str]) -> Ranking:
        return tuple(map(self.place_numbers.__getitem__, places[:RANKING_LENGTH]))

    def _checked(self, number: int, line: Fields) -> _Lists:
        if not self._answer_headers:
            raise MobilityError(
                f'{self._name} has no answers. Give each line a "ranking": one place, or several, best first.'
            )
        ranking: list[object] = []
        for header in self._answer_headers:
            cell = line[header]
            ranking += [cell] if cell in self._known else _items(cell)
        lists = {
            "ranking": ranking,
            "probabilities": _items(line["probabilities"]) if line.get("probabilities") else None,
            "new_places": _items(line["newplaces"]) if line.get("newplaces") else None,
        }
        where = f"Line {number} of {self._name}"
        try:
            written = _Lists.model_validate(lists)
        except ValidationError as error:
            fault = error.errors()[0]
            raise MobilityError(f"{where} is not a prediction ({fault['loc'][0]}: {fault['msg']}).") from None
        if not (line.get("case") or (line.get("user") and line.get("time"))):
            raise MobilityError(f'{where} names no case. Give "user" and "time", or "case".')
        if written.probabilities is not None and len(written.probabilities) != len(ranking):
            raise MobilityError(
                f"{where} has {len(written.probabilities)} probabilities for "
                f"{counted(len(ranking), 'place')}. Give one for each place, or none."
            )
        return written


def _answer_headers(headers: Iterable[str]) -> list[str]:
    """The columns that hold the answer: `ranking`, or else `top1`, `top2` and so on, or else a synonym."""
    if "ranking" in headers:
        return ["ranking"]
    matches = filter(None, map(_ANSWER_HEADER.fullmatch, headers))
    by_rank = sorted((int(match[1] or 0), match[0]) for match in matches)
    numbered = [header for rank, header in by_rank if rank]
    return numbered or [header for _, header in by_rank[:1]]


def _items(cell: str) -> list[object]:
    """A list in one cell: as JSON or Python write it, or with commas, semicolons, bars or spaces between."""
    if cell.startswith(("[", "(")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return [item for item in parse(cell) if item is not None]
    cell = re.sub(r"^(-?\d+)\.0$", r"\1", cell)  # pandas writes 5 as 5.0 in a column with a gap
    separator = r"[,;|]" if re.search(r"[,;|]", cell) else r"\s"
    items = (part.strip(" '\"") for part in re.split(separator, cell.strip("[]")))
    return [item for item in items if item]


class _Asked(NamedTuple):
    """What a line asks about: the rows that it could mean. Lines that ask the same thing are equal."""

    vagueness: int  # 0 for a case's id, 1 for a user, time and place, and 2 for a user and time
    rows: tuple[int, ...]
    detail: str
    why_none: str = ""


def _asked(timeline: Timeline, line: Fields, rows_by_id: dict[str, int]) -> _Asked:
    # The place is the truth, which tells apart a user's visits at one time.
    case, user, written_time, place = (line.get(header, "") for header in ("case", "user", "time", "place"))
    if case in rows_by_id:
        return _Asked(0, (rows_by_id[case],), f"case {case}")
    if case and not (user and written_time):
        return _Asked(0, (), case, "the dataset has no such case")
    try:
        since_1970 = _SINCE_1970.fullmatch(written_time)
        time = int(since_1970[1]) if since_1970 else timeline.clock.parse(written_time)
    except MobilityError:
        return _Asked(0, (), written_time, "the time is neither ISO 8601 nor seconds since 1970")
    if user not in timeline.dataset.user_numbers:
        why_none = "the dataset has no such user"
    elif place:
        why_none = "the user has no visit at that time to that place"
    else:
        why_none = "the user has no visit at that time"
    rows = tuple(timeline.rows_at(user, time, place))
    return _Asked(1 if place else 2, rows, f"user {user} at {timeline.clock.iso(time)}", why_none)


def _match(
    timeline: Timeline, lines: dict[int, Fields], cases: set[int] | None
) -> tuple[dict[int, int], list[LineProblem]]:
    """The line of each row that has one, among `cases` if given, and why the other lines have no row."""
    dataset = timeline.dataset
    rows_by_id = _rows_by_id(dataset, (line.get("case", "") for line in lines.values()))
    lines_asking: dict[_Asked, list[int]] = defaultdict(list)
    for number, line in lines.items():
        lines_asking[_asked(timeline, line, rows_by_id)].append(number)

    matched: dict[int, int] = {}
    problems: list[LineProblem] = []
    for asked in sorted(lines_asking, key=lambda asked: asked.vagueness):  # the most exact choose first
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
        for number in numbers[len(rows) :]:
            problems.append(LineProblem(number, f"set aside: {reason}", asked.detail))
    return matched, problems


def _selection(
    timeline: Timeline, name: str, rows: Iterable[int], problems: Sequence[LineProblem]
) -> Selection:
    """The listed rows as a selection, with a note for each kind of problem."""
    by_reason: dict[str, list[LineProblem]] = defaultdict(list)
    for problem in sorted(problems, key=lambda problem: problem.line):
        by_reason[problem.reason].append(problem)
    notes = tuple(
        f"{counted(len(alike), 'line')} {reason} (first: line {alike[0].line}, {alike[0].detail[:80]})."
        for reason, alike in by_reason.items()
    )
    cases = CaseFilter(timeline, LISTED)
    cases.take("Listed in the file", np.fromiter(rows, np.int64))
    if not len(cases.rows):
        advice = " ".join([*notes, "Check the dataset, the ids and the times' offsets."])
        raise MobilityError(f"{name} lists no case of {timeline.dataset.info.name!r}. {advice}")
    return replace(cases.selection(), notes=notes)
