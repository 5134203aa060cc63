"""What an import asks, in place of guessing. The command line, Python and the wizard all show these."""

from collections.abc import Sequence
from typing import NamedTuple

from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.datasets.options import ImportOptions

ANY_HEADER = "HEADER"  # in an answer, a column that only the user can name


class Resolution(NamedTuple):
    case: str  # it follows "If", as in "they are in UTC"
    options: ImportOptions

    @property
    def is_complete(self) -> bool:
        return ANY_HEADER not in (self.options.get("columns") or {}).values()

    def sentence(self) -> str:
        return f"If {self.case}, give {' and '.join(option(*each) for each in self.options.items())}."


class Question(MobilityError):
    """The data can be read in more than one way. Import it again with the options of one of the answers.

    Attributes:
        doubt: What was found.
        answers: Each has a `case` in words, and the `options` that say so.
    """

    def __init__(self, doubt: str, answers: Sequence[Resolution]) -> None:
        super().__init__(doubt, answers)
        self.doubt, self.answers = doubt, tuple(answers)
        self._message = " ".join([doubt, *(answer.sentence() for answer in answers)])

    def __str__(self) -> str:
        return self._message


def naming(case: str, **columns: str) -> Resolution:
    """An answer that says which column is which."""
    return Resolution(case, {"columns": columns})


def answered(options: ImportOptions, answer: Resolution) -> ImportOptions:
    columns = {**(options.get("columns") or {}), **(answer.options.get("columns") or {})}
    return options | answer.options | {"columns": columns}
