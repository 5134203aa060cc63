"""Replacing users' ids with letters, on slides and in exports.

An id is replaced at once only where it can be nothing else: after the word "user", or anywhere if it is
neither a short number nor a plain word. Any other `Mention` of it is a question for the author.
"""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from itertools import chain, count, product
from string import ascii_uppercase
from typing import Any, Literal, NamedTuple, TypeVar

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.core.wording import first_few
from mobility.explain.scene import Scene
from mobility.explain.studies.model import Collection, Study, Versioned, reading
from mobility.explain.studies.source import same_source, source_of
from mobility.tracing.trace import Trace

T = TypeVar("T")
DoubtfulIds = Literal["ask", "replace", "keep"]
ANSWERS_FORMAT = 1
_ANSWERS_FILE = "id-answers.json"
_WORDS_BEFORE, _WORDS_AFTER = r"(\S+ ){0,4}\S*$", r"\S*( \S+){0,4}"  # what is shown round a mention
_LONGEST_DOUBTFUL_NUMBER = 5  # digits
# These fields hold the product's own words, which an id could equal only by chance.
_UNTOUCHED = {
    *("type", "by", "stage", "how", "rule", "role", "kinds", "tool", "method", "without", "strata"),
    *("dataset", "backdrop", "areas", "settings"),
}
_USER_WORD = r"(?i:(?:user|person|uid)(?:[ _]?id)?[\s:=#'\"_-]*)"  # "user 113"
_ID_PREFIX = r"(?i:(?:id|u)[:=#_-]?(?=\d))"  # "u113"
# A number is no id where it is a part of a decimal, a time, a date, a share, or a metric such as Acc@1.
_PART_OF_A_NUMBER = r"(?:\w@)?\d+(?:[.:]\d+|,\d{3}(?!\d)|-\d\d-\d\d)+%?|\d+%|\w+@\d+"


class Mention(NamedTuple):
    """Text that equals a user's id and may be something else, with the words round it."""

    before: str
    written: str
    after: str

    @property
    def key(self) -> str:
        return hashlib.sha256("\0".join(self).encode(errors="replace")).hexdigest()[:20]

    def __str__(self) -> str:
        return f"“{self.before}[{self.written}]{self.after}”"


IsAnId = Callable[[Mention], bool]


class _Answers(Versioned):
    answers: dict[str, bool]


def stored_answers() -> dict[str, bool]:
    """Whether each mention that was asked about is an id, by its key."""
    path = workspace.home() / "studies" / _ANSWERS_FILE
    if not path.exists():
        return {}
    with reading(str(path), "Delete it, and you will be asked again."):
        return _Answers.read(path.read_bytes(), str(path), ANSWERS_FORMAT).answers


def store_answers(answers: Mapping[Mention, bool]) -> None:
    folder = workspace.folder("studies")
    with workspace.locked(folder / ".lock"):
        merged = stored_answers() | {mention.key: is_an_id for mention, is_an_id in answers.items()}
        content = _Answers(version=ANSWERS_FORMAT, answers=merged).model_dump_json()
        workspace.write_whole(folder / _ANSWERS_FILE, content.encode())


def as_answered(*, otherwise: bool = True) -> IsAnId:
    """The stored answers. A mention that has none is taken for an id, unless `otherwise` is False."""
    answers = stored_answers()
    return lambda mention: answers.get(mention.key, otherwise)


def unanswered(mentions: Sequence[Mention]) -> list[Mention]:
    """The mentions that have no stored answer."""
    answers = stored_answers()
    return [mention for mention in mentions if mention.key not in answers]


class _Person(NamedTuple):
    source: int  # their dataset, as a position in `Letters._sources`
    user: str
    lettered: bool


class Letters:
    """A letter for each person in some cases, in order of appearance. An imported letter is kept."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self._sources: list[Scene] = []  # a case from each dataset
        self._of: dict[_Person, str] = {}
        self._taken = {scene.user for scene in scenes if not scene.lettered}
        with_ids = {self._person(scene).source for scene in scenes if not scene.lettered}
        for scene in sorted(scenes, key=lambda scene: not scene.lettered):
            person = self._person(scene)
            if person in self._of:
                continue
            letter = self.of(scene)
            if scene.lettered and person.source in with_ids:
                with suppress(MobilityError):  # the same person may be here under their id too
                    self._of.setdefault(_Person(person.source, source_of(scene).user, False), letter)

    def of(self, scene: Scene) -> str:
        """The letter of a case's user. Someone new gets the first that is free."""
        person = self._person(scene)
        if person not in self._of:
            wishes = chain([scene.user] if scene.lettered else [], _letters())
            self._of[person] = next(letter for letter in wishes if letter not in self._taken)
            self._taken.add(self._of[person])
        return self._of[person]

    def in_prose(self, text: str, about: Scene | None, is_an_id: IsAnId) -> str:
        """A title or notes, as they will be written. An id that two datasets use means the one in `about`."""
        if about:
            self.of(about)
        home = about and self._person(about).source
        people = sorted(self._of, key=lambda person: person.source == home)
        letters = {person.user: self._of[person] for person in people if person.user != self._of[person]}
        date = about.dataset.clock.label(about.time) if about else ""  # the default title has it
        return _Replacer(letters, is_an_id, typed=True, spared=date).text(text)

    def hidden(self, study: Study, is_an_id: IsAnId) -> Study:
        """The study with letters for ids, in its title, its notes and all of its scene."""
        scene, letter = study.scene, self.of(study.scene)
        # Our own methods and the places' names never mention a user by number, but a plug-in's text may.
        in_data = _Replacer({scene.user: letter}, lambda it: not it.written.isdecimal() and is_an_id(it))
        in_trace = _Replacer({scene.user: letter}, is_an_id) if scene.is_plug_in else in_data
        name, credit = (in_data.text(text) for text in (scene.dataset.name, scene.dataset.credit))
        hidden = replace(
            in_data.throughout(replace(scene, trace=Trace(()), parameters={})),
            trace=in_trace.throughout(scene.trace),
            parameters={key: in_trace.throughout(each) for key, each in scene.parameters.items()},
            dataset=replace(scene.dataset, name=name, credit=credit),
            lettered=True,
        )
        title, notes = (self.in_prose(text, scene, is_an_id) for text in (study.title, study.notes))
        return Study(hidden, title, notes)

    def hidden_collection(self, collection: Collection, is_an_id: IsAnId) -> Collection:
        studies = tuple(self.hidden(study, is_an_id) for study in collection.studies)
        first = collection.studies[0].scene if studies else None
        return Collection(self.in_prose(collection.title, first, is_an_id), studies)

    def mentions(self, collection: Collection) -> list[Mention]:
        """Every piece of text in a collection that may or may not be an id."""
        return _mentions_in(lambda is_an_id: self.hidden_collection(collection, is_an_id))

    def _person(self, scene: Scene) -> _Person:
        source = next((at for at, other in enumerate(self._sources) if same_source(scene, other)), None)
        if source is None:
            source = len(self._sources)
            self._sources.append(scene)
        return _Person(source, scene.user, scene.lettered)


def shareable(
    collection: Collection,
    *,
    keep_user_id: bool = False,
    letters: Letters | None = None,
    doubtful_ids: DoubtfulIds = "ask",
) -> Collection:
    """The collection as it is exported: with letters for ids, and without its datasets' import notes.

    Args:
        letters: Those of a larger collection that these cases are part of.
        doubtful_ids: What to do with mentions that have no stored answer. "ask" raises, and lists them.
    """
    collection = replace(collection, studies=tuple(map(_without_import_notes, collection.studies)))
    if keep_user_id:
        return collection
    letters = letters or Letters([study.scene for study in collection.studies])
    return _decided(lambda is_an_id: letters.hidden_collection(collection, is_an_id), doubtful_ids)


def shareable_title(title: str, user: str, doubtful_ids: DoubtfulIds = "ask") -> str:
    """The title of a figure of one user, with a letter for their id."""
    return _decided(lambda is_an_id: _Replacer({user: "A"}, is_an_id, typed=True).text(title), doubtful_ids)


def _decided(hide: Callable[[IsAnId], T], doubtful_ids: DoubtfulIds) -> T:
    """The result of `hide`, once each doubtful mention is decided. If one is not, the error asks about it."""
    questions = [] if doubtful_ids in ("replace", "keep") else unanswered(_mentions_in(hide))
    if questions:
        raise MobilityError(
            f"Is the text in brackets a user's id? {first_few(list(map(str, questions)))}. "
            f"Set {option('doubtful_ids')} to replace or keep, or answer under Export on the dashboard."
        )
    return hide(as_answered(otherwise=doubtful_ids != "keep"))


def _mentions_in(hide: Callable[[IsAnId], object]) -> list[Mention]:
    """Every piece of text that `hide` asks about."""
    found: dict[Mention, None] = {}

    def note(mention: Mention) -> bool:
        found[mention] = None
        return True

    hide(note)
    return list(found)


def _without_import_notes(study: Study) -> Study:
    """The study without its dataset's notes, which can name the files that were read."""
    return replace(study, scene=replace(study.scene, dataset=replace(study.scene.dataset, notes=())))


def _letters() -> Iterator[str]:
    """A to Z, and then AA, AB and so on."""
    return ("".join(name) for length in count(1) for name in product(ascii_uppercase, repeat=length))


class _Replacer:
    """Replaces ids with letters, except in `spared`. In `typed` text, an id may have other capitals."""

    def __init__(
        self, letters: dict[str, str], is_an_id: IsAnId, *, typed: bool = False, spared: str = ""
    ) -> None:
        self._letters = {user.lower(): letter for user, letter in letters.items()} | letters
        self._is_an_id = is_an_id
        spellings = []
        for user in sorted(letters, key=len, reverse=True):
            spellings.append(f"(?ai:{re.escape(user)})" if typed and len(user) > 2 else re.escape(user))
        ids = "|".join(spellings) or "(?!)"
        # Of the ways to match, the first that fits is taken. An id such as "10.5" is not just a number.
        dotted = "|".join(re.escape(user) for user in letters if not user.isalnum()) or "(?!)"
        ways = (
            rf"(?P<word>{_USER_WORD})(?P<after_word>{ids})",
            rf"{_ID_PREFIX}(?P<after_prefix>{ids})",
            re.escape(spared) or "(?!)",
            rf"(?P<dotted>{dotted})",
            _PART_OF_A_NUMBER,
            rf"(?P<alone>{ids})",
        )
        self._pattern = re.compile(rf"(?<![^\W_])(?:{'|'.join(ways)})(?![^\W_])")

    def text(self, text: str) -> str:
        return self._pattern.sub(self._replacement, text)

    def throughout(self, value: Any, field: str = "") -> Any:
        """A copy of a scene or of any part of one, with the ids in all of its text replaced."""
        if field in _UNTOUCHED:
            return value
        if isinstance(value, str):
            # Only a scene has fields named `user`, and it has one user.
            return next(iter(self._letters.values())) if field == "user" else self.text(value)
        if isinstance(value, dict):
            return {key: self.throughout(each) for key, each in value.items()}
        if isinstance(value, tuple | list):
            return getattr(value, "_make", type(value))(map(self.throughout, value))
        if is_dataclass(value) and not isinstance(value, type):
            parts = {
                each.name: self.throughout(getattr(value, each.name), each.name) for each in fields(value)
            }
            return replace(value, **parts)
        return value

    def _replacement(self, found: re.Match[str]) -> str:
        user = found["after_word"] or found["after_prefix"] or found["dotted"] or found["alone"]
        if not user or (found["alone"] and not self._is_meant(found)):
            return found[0]
        return (found["word"] or "") + (self._letters.get(user) or self._letters[user.lower()])

    def _is_meant(self, found: re.Match[str]) -> bool:
        """Whether text that equals an id, and stands alone, is that id."""
        written, text, (start, end) = found[0], found.string, found.span()
        if written.isalpha() and written.isascii() and len(written) == 1:
            return False  # as anonymous as the letter that would replace it
        if written.isalpha() or (written.isdecimal() and len(written) <= _LONGEST_DOUBTFUL_NUMBER):
            before = re.search(_WORDS_BEFORE, text[:start][-99:])
            after = re.match(_WORDS_AFTER, text[end:][:99])
            return self._is_an_id(Mention(before[0] if before else "", written, after[0] if after else ""))
        return True
