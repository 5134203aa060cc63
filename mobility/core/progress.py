"""How long work reports on itself."""

from collections.abc import Callable

# Called with (what is being done, units done, units in all or None). It may raise CancelledError.
Progress = Callable[[str, int, int | None], None]


def silent(label: str, done: int, total: int | None) -> None:
    """Report to nobody."""
