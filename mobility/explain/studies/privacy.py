"""What leaves the machine: the user's id is replaced, and what the case never shows is left out."""

import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from itertools import count, islice, product
from string import ascii_uppercase
from typing import Any

from mobility.explain.studies.model import Collection, Study

# These hold the product's own words, which an id could equal only by chance.
_FIXED = {"type", "by", "stage", "how", "rule", "tool", "method", "without", "strata", "dataset", "backdrop"}


def shareable(collection: Collection, *, keep_user_id: bool = False, skip: int = 0) -> Collection:
    """Users become A, B, C in order of appearance, so a reader can still tell that two cases share one.

    The first `skip` letters go unused.
    """
    studies = tuple(map(_trimmed, collection.studies))
    if keep_user_id:
        return replace(collection, studies=studies)
    people = dict.fromkeys((study.scene.dataset.name, study.scene.user) for study in studies)
    ids = {user for _, user in people}
    letters = dict(
        zip(people, (name for name in islice(_letters(), skip, None) if name not in ids), strict=False)
    )
    everyone = {user: letter for (_, user), letter in letters.items()}
    hidden = []
    for study in studies:
        scene = study.scene
        own = {scene.user: letters[scene.dataset.name, scene.user]}
        hide, hide_all = _Hider(own), _Hider(everyone | own)
        dataset = replace(scene.dataset, name=hide(scene.dataset.name), credit=hide(scene.dataset.credit))
        scene = replace(hide(scene), dataset=dataset)
        hidden.append(Study(scene, hide_all(study.title), hide_all(study.notes)))
    return Collection(_Hider(everyone)(collection.title), tuple(hidden))


def _trimmed(study: Study) -> Study:
    """An import's notes can name the files that it read."""
    return replace(study, scene=replace(study.scene, dataset=replace(study.scene.dataset, notes=())))


def _letters() -> Iterator[str]:
    return ("".join(name) for length in count(1) for name in product(ascii_uppercase, repeat=length))


class _Hider:
    """Replaces ids in any value: in a `user` field, after the word "user", and alone if distinctive."""

    def __init__(self, letters: dict[str, str]) -> None:
        self._letters = letters
        ids = sorted(letters, key=len, reverse=True)
        # "12" is far more often a count or an hour than user 12.
        distinctive = [user for user in ids if len(user) >= (6 if user.isdecimal() else 3)]
        named, alone = ("|".join(map(re.escape, some)) or "(?!)" for some in (ids, distinctive))
        lead = r"(?i:(?:user|person|uid)(?:[ _]?id)?[\s:=#'\"_-]*)"
        self._pattern = re.compile(rf"(?<![^\W_])(?:({lead})({named})|({alone}))(?![^\W_])")

    def __call__(self, value: Any, field: str = "") -> Any:
        if field in _FIXED:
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
        return (found[1] or "") + self._letters[found[2] or found[3]]
