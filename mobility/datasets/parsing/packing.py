"""How much a file on disk may unpack to, so that a tiny one cannot take all the memory."""

from mobility.core.errors import MobilityError
from mobility.datasets.options import FREE_BYTES, MAX_FILE_BYTES, MAX_PACKING


class Packing:
    """An archive's members share one allowance, however they are compressed in turn."""

    def __init__(self, name: str, stored: int) -> None:
        self._name, self._left = name, FREE_BYTES + MAX_PACKING * stored
        self._sizes: dict[object, int] = {}

    def count(self, part: object, size: int) -> None:
        """Note that a part unpacks to at least `size` bytes."""
        more = max(0, size - self._sizes.get(part, 0))
        self._sizes[part] = self._sizes.get(part, 0) + more
        self._left -= more
        if self._left < 0:
            raise MobilityError(
                f"{self._name} unpacks to more than {MAX_PACKING} times its size, the limit. "
                "If it is real data, unpack it or save it as CSV, and import that."
            )


def too_large(name: str) -> MobilityError:
    return MobilityError(
        f"{name} holds more than {MAX_FILE_BYTES / 2**30:g} GB, the limit for one file. "
        "Split it, or leave out what is not needed."
    )
