"""The settings that every case carries."""

from dataclasses import dataclass

from mobility.core.errors import MobilityError
from mobility.core.geography import PLUS_CODE_LENGTHS


@dataclass(frozen=True)
class Settings:
    """The numbers that the papers leave open.

    Args:
        region_length: How many characters of a Plus Code name a region.
        fast_days: The fast path needs this many earlier days at this weekday and hour.
        fast_share: It also needs one place with this share of those visits.
    """

    region_length: int = 6
    fast_days: int = 3
    fast_share: float = 0.7

    def __post_init__(self) -> None:
        if self.region_length not in PLUS_CODE_LENGTHS:
            raise MobilityError(f"A Plus Code has 2, 4, 6, 8 or 10 characters, not {self.region_length}.")
        if self.fast_days < 1:
            raise MobilityError(f"The fast path needs 1 earlier day or more, not {self.fast_days}.")
        if not 0 < self.fast_share <= 1:
            raise MobilityError(
                f"The fast path's share must be above 0 and at most 1, not {self.fast_share}."
            )


DEFAULT_SETTINGS = Settings()
