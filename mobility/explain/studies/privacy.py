"""What an audience or a file is given: people are letters, and what the case never shows is left out."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from itertools import count, product
from string import ascii_uppercase
from typing import Any, NamedTuple

from mobility.core.errors import MobilityError
from mobility.explain.scene import Scene
from mobility.explain.studies.model import Collection, Study
from mobility.explain.studies.source import same_source, source_of

# These hold the product's own words, which an id could equal only by chance.
_FIXED = {"type", "by", "stage", "how", "rule", "role", "kinds", "tool", "method", "without", "strata"}
_UNTOUCHED = {*_FIXED, "dataset", "backdrop", "areas", "settings"}
_LEAD = r"(?i:(?:user|person|uid)(?:[ _]?id)?[\s:=#'\"_-]*|(?:id|u)[:=#_-]?(?=\d))"
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|ch|il|e|y|ust|tember|ober|ember)?"
# Numbers in prose that are plainly not people: dates, times, decimals, counts and ranks.
_QUANTITY = (
    rf"(?:\d\d? )?{_MONTH} \d{{4}}|\d\d? {_MONTH}|\d{{4}}-\d\d-\d\d|\d+(?::\d\d)+|\d+\.\d+%?|\d+%"
    r"|\d[\d,]* of (?:the )?\d[\d,]*|of the \d[\d,]*|\d{1,3}(?:,\d{3})+(?= (?:cases|places|candidates))"
    r"|(?i:steps?|rank|ranked|top|first|day|has|had|have) \d+"
    r"|\d+ (?:km|m|minutes|hours|days|weeks|cases|candidates|steps|calls|times)"
)


class _Person(NamedTuple):
    source: int
    user: str
    lettered: bool


class Letters:
    """A letter for each person in some cases, in order of appearance. An imported letter is kept."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self._sources: list[Scene] = []
        self._of: dict[_Person, str] = {}
        self._taken = {scene.user for scene in scenes if not scene.lettered}
        self._free = (letter for letter in _letters() if letter not in self._taken)
        with_ids = {self._person(scene).source for scene in scenes if not scene.lettered}
        for scene in sorted(scenes, key=lambda scene: not scene.lettered):
            person, known = self._person(scene), self._person(scene) in self._of
            letter = self.of(scene)
            if scene.lettered and not known and person.source in with_ids:
                with suppress(MobilityError):  # the same person may be here under their id too
                    self._of.setdefault(_Person(person.source, source_of(scene).user, False), letter)

    def of(self, scene: Scene) -> str:
        if (person := self._person(scene)) not in self._of:
            kept = scene.lettered and scene.user not in self._taken
            self._of[person] = scene.user if kept else next(self._free)
            self._taken.add(self._of[person])
        return self._of[person]

    def in_prose(self, text: str, about: Scene | None = None) -> str:
        """A title or notes, as they will be written. An id that two datasets use means the one in `about`."""
        if about:
            self.of(about)
        home = about and self._person(about).source
        people = sorted(self._of, key=lambda person: person.source == home)
        letters = {person.user: self._of[person] for person in people if person.user != self._of[person]}
        return str(_Hider(letters, prose=True)(text))

    def hidden(self, study: Study) -> Study:
        scene = study.scene
        hide = _Hider({scene.user: self.of(scene)})
        dataset = replace(scene.dataset, name=hide(scene.dataset.name), credit=hide(scene.dataset.credit))
        words = (self.in_prose(text, scene) for text in (study.title, study.notes))
        return Study(replace(hide(scene), dataset=dataset, lettered=True), *words)

    def _person(self, scene: Scene) -> _Person:
        source = next((at for at, other in enumerate(self._sources) if same_source(scene, other)), None)
        if source is None:
            source = len(self._sources)
            self._sources.append(scene)
        return _Person(source, scene.user, scene.lettered)


def shareable(
    collection: Collection, *, keep_user_id: bool = False, letters: Letters | None = None
) -> Collection:
    """`letters` are those of a larger collection that these cases are part of."""
    studies = tuple(map(_trimmed, collection.studies))
    if keep_user_id:
        return replace(collection, studies=studies)
    letters = letters or Letters([study.scene for study in studies])
    hidden = tuple(map(letters.hidden, studies))
    return Collection(letters.in_prose(collection.title, studies[0].scene if studies else None), hidden)


def _trimmed(study: Study) -> Study:
    """An import's notes can name the files that it read."""
    return replace(study, scene=replace(study.scene, dataset=replace(study.scene.dataset, notes=())))


def _letters() -> Iterator[str]:
    return ("".join(name) for length in count(1) for name in product(ascii_uppercase, repeat=length))


class _Hider:
    """Replaces ids in any value: in a `user` field, after the word "user", and alone if distinctive.

    In `prose`, which a person typed, a short id alone is replaced too, and so is a name in other capitals.
    """

    def __init__(self, letters: dict[str, str], *, prose: bool = False) -> None:
        self._letters = {user.lower(): letter for user, letter in letters.items()} | letters
        ids = sorted(letters, key=len, reverse=True)
        if prose:
            distinctive = [user for user in ids if user.isdecimal() or len(user) > 1]
        else:  # in a trace, "12" is far more often a count or an hour than user 12
            distinctive = [user for user in ids if len(user) >= (6 if user.isdecimal() else 3)]

        def spelling(user: str) -> str:
            return f"(?ai:{re.escape(user)})" if prose and len(user) > 2 else re.escape(user)

        named, alone = ("|".join(map(spelling, some)) or "(?!)" for some in (ids, distinctive))
        spared = f"{_QUANTITY}|" if prose else ""
        self._pattern = re.compile(rf"(?<![^\W_])(?:({_LEAD})({named})|{spared}({alone}))(?![^\W_])")

    def __call__(self, value: Any, field: str = "") -> Any:
        if field in _UNTOUCHED:
            return value
        if isinstance(value, str):
            if field == "user":  # only a scene has such fields, and it has one user
                return next(iter(self._letters.values()))
            return self._pattern.sub(self._letter, value)
        if isinstance(value, dict):
            return {key: self(each) for key, each in value.items()}
        if isinstance(value, tuple | list):
            return getattr(value, "_make", type(value))(map(self, value))
        if is_dataclass(value) and not isinstance(value, type):
            return replace(value, **{f.name: self(getattr(value, f.name), f.name) for f in fields(value)})
        return value

    def _letter(self, found: re.Match[str]) -> str:
        if not (user := found[2] or found[3]):
            return found[0]
        lead = found[1] if found[1] and len(found[1].rstrip(":=#_-")) > 2 else ""
        return lead + (self._letters.get(user) or self._letters[user.lower()])
