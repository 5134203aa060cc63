"""The instructions that a model is given, and the user's named variants of them."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mobility.core import workspace
from mobility.core.errors import MobilityError

DEFAULT = "default"
FORMAT = 1
LONGEST_PROMPT = 20_000
# Lower case only, because names become file names and some file systems ignore case.
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")


@cache
def built_in() -> dict[str, str]:
    """The built-in instructions, by purpose."""
    found = sorted(Path(__file__).parents[1].rglob("prompts/*.txt"), key=lambda file: file.name)
    return {file.name.removesuffix(".txt"): file.read_text("utf-8").strip() for file in found}


@dataclass(frozen=True)
class Prompts:
    """A variant as it was when loaded, so that editing it cannot change a run under way."""

    name: str = DEFAULT
    edits: tuple[tuple[str, str], ...] = ()
    own: tuple[tuple[str, str], ...] = ()  # what the method itself puts in place of the built-in ones

    @property
    def texts(self) -> dict[str, str]:
        return built_in() | dict(self.own) | dict(self.edits)

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.texts).encode()).hexdigest()[:12]


def variant_names() -> list[str]:
    saved = (workspace.home() / "prompts").glob("variant-*.json")
    return [DEFAULT, *sorted(path.stem.removeprefix("variant-") for path in saved)]


def load_variant(name: str) -> Prompts:
    if name == DEFAULT:
        return Prompts()
    if name not in variant_names():
        raise MobilityError(
            f"There is no prompt variant named {name!r}. Choose from: {', '.join(variant_names())}."
        )
    try:
        stored = json.loads(_path(name).read_bytes())
        workspace.require_version(f"The prompt variant {name!r}", stored["version"], FORMAT)
        return Prompts(name, tuple((purpose, text.strip()) for purpose, text in stored["edits"].items()))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise MobilityError(f"{_path(name)} is damaged. Fix or delete it, or use another variant.") from error


def save_variant(
    name: str, texts: dict[str, str], own: dict[str, str] | None = None, *, replace: bool = False
) -> Prompts:
    """Store the texts that differ from the built-in ones, or from a method's `own`."""
    usual = built_in() | (own or {})
    if name == DEFAULT or not _NAME.fullmatch(name):
        raise MobilityError(
            f"Name the variant with up to 40 lower-case letters, digits, - and _, and not {DEFAULT!r}."
        )
    if name in variant_names():
        if not replace:
            raise MobilityError(
                f"A variant named {name!r} exists. Choose another name, or open it to edit it."
            )
        load_variant(name)  # refuses one from a newer release
    for purpose, text in texts.items():
        if purpose not in usual:
            raise MobilityError(f"There is no prompt named {purpose!r}. Choose from: {', '.join(usual)}.")
        if not 0 < len(text.strip()) <= LONGEST_PROMPT:
            raise MobilityError(f"The {purpose} prompt must have 1 to {LONGEST_PROMPT:,} characters.")
    edits = {
        purpose: text.strip() for purpose, text in texts.items() if text.strip() != usual[purpose].strip()
    }
    workspace.folder("prompts")
    workspace.write_whole(_path(name), json.dumps({"version": FORMAT, "edits": edits}, indent=2).encode())
    return load_variant(name)


def _path(name: str) -> Path:
    return workspace.home() / "prompts" / f"variant-{name}.json"  # the prefix keeps "con" legal on Windows
