"""A study is a scene with a title and notes. A collection is studies in order."""

from dataclasses import dataclass

from mobility.core.errors import MobilityError
from mobility.core.wording import one_line
from mobility.explain.scene import Scene

LONGEST_TITLE = 200
LONGEST_NOTES = 20_000
MOST_STUDIES = 500


@dataclass(frozen=True)
class Study:
    scene: Scene
    title: str
    notes: str = ""

    @classmethod
    def of(cls, scene: Scene, title: str = "", notes: str = "") -> "Study":
        """A study with its title and notes checked, and a default title if it has none."""
        return cls(scene, checked_title(title or default_title(scene)), checked_notes(notes))


@dataclass(frozen=True)
class Collection:
    title: str
    studies: tuple[Study, ...]

    @classmethod
    def of(cls, what: "Study | Collection") -> "Collection":
        """A collection as it is, or a study as a collection of one."""
        return cls(what.title, (what,)) if isinstance(what, Study) else what


def default_title(scene: Scene) -> str:
    """The method and the time. That names neither the user nor the outcome, so it is safe to show."""
    return one_line(f"{scene.variant}, {scene.dataset.clock.label(scene.time)}", LONGEST_TITLE)


def checked_title(title: str) -> str:
    title = " ".join(title.split())
    if not 0 < len(title) <= LONGEST_TITLE:
        raise MobilityError(
            f"A title has 1 to {LONGEST_TITLE} characters, not {len(title):,}. Write another."
        )
    return title


def checked_notes(notes: str) -> str:
    if len(notes) > LONGEST_NOTES:
        raise MobilityError(
            f"Notes hold up to {LONGEST_NOTES:,} characters, not {len(notes):,}. Shorten them."
        )
    return notes.strip()
