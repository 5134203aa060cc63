"""Markdown tables."""

from collections.abc import Iterable, Sequence

BAR = r"\|"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *rest = (f"| {' | '.join(cell.replace('|', BAR) for cell in row)} |" for row in (header, *rows))
    return "\n".join([first, "|" + "---|" * len(header), *rest])
