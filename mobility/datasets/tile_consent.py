"""For which data a map may fetch street tiles, which tell their server where it lies.

Answers are kept by a hash of the data, so a rename keeps one and a reused name does not inherit it.
"""

import json
from collections.abc import Iterable
from contextlib import suppress

from mobility.core import workspace
from mobility.core.errors import MobilityError

FORMAT = 1
_FILE = "street-maps.json"


def allows(fingerprint: str) -> bool:
    """Whether the user has said yes for this data. A damaged file of answers means no."""
    with suppress(MobilityError):
        return _answers().get(fingerprint) is True
    return False


def answer(fingerprints: Iterable[str], allowed: bool) -> None:
    _store(dict.fromkeys(fingerprints, allowed), {})


def mark_public(fingerprint: str) -> None:
    """Allow tiles for data that was downloaded from its publisher, unless the user has said no."""
    with suppress(MobilityError):  # then the map asks
        _store({}, {fingerprint: True})


def _store(given: dict[str, bool], defaults: dict[str, bool]) -> None:
    folder = workspace.folder()
    with workspace.locked(folder / f".{_FILE}.lock"):
        content = {"version": FORMAT, "answers": defaults | _answers() | given}
        workspace.write_whole(folder / _FILE, json.dumps(content, indent=1).encode())


def _answers() -> dict[str, bool]:
    path = workspace.home() / _FILE
    try:
        stored = json.loads(path.read_bytes())
        workspace.require_version(str(path), stored["version"], FORMAT)
        return dict(stored["answers"])
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise MobilityError(f"{path} is damaged. Delete it, and each map will ask again.") from error
