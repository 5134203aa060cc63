"""A dataset's local time. Everywhere else, a time is whole seconds since 1970 UTC."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from mobility.core.arrays import Floats, Ints
from mobility.core.errors import MobilityError

HOUR = 3600
DAY = 86_400
NOMINAL_DAY_ZERO = 946_771_200  # 2000-01-02T00:00:00Z, a Sunday
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
SATURDAY = WEEKDAYS.index("Saturday")  # where the weekend starts
_NOMINAL_TIME = re.compile(r"day\s*(\d{1,5})\b\D*?(?:([01]?\d|2[0-3]):([0-5]\d))?", re.IGNORECASE)


class Moment(NamedTuple):
    """An instant as the local calendar sees it."""

    time: int
    day: int  # local days since 1970
    weekday: int  # Monday is 0
    hour: float  # 19:30 is 19.5


@dataclass(frozen=True)
class Clock:
    timezone: str
    nominal: bool = False  # the real dates are withheld, so people are shown "day 12"

    def local(self, time: int) -> datetime:
        return datetime.fromtimestamp(time, ZoneInfo(self.timezone))

    def moment(self, time: int) -> Moment:
        local = self.local(time)
        day, second = divmod(time + int((local.utcoffset() or timedelta()).total_seconds()), DAY)
        return Moment(time, day, local.weekday(), second / HOUR)

    def wall_seconds(self, times: Ints) -> Ints:
        """What a local clock shows, as seconds since its 1970."""
        local = pd.DatetimeIndex(times.astype("datetime64[s]"), tz="UTC").tz_convert(self.timezone)
        return local.tz_localize(None).to_numpy().astype("datetime64[s]").astype(np.int64)

    def calendar(self, times: Ints) -> tuple[Ints, Ints, Floats]:
        """The day, weekday and hour of each time, as in `Moment`."""
        wall = self.wall_seconds(times)
        day = wall // DAY  # NumPy's `//` is much quicker than its `%`
        weekday = day + WEEKDAYS.index("Thursday")  # which 1 January 1970 was
        return day, weekday - weekday // 7 * 7, (wall - day * DAY) / HOUR

    def iso(self, time: int) -> str:
        return self.local(time).isoformat()

    def day_label(self, time: int) -> str:
        local = self.local(time)
        if self.nominal:
            return f"{local:%a} day {(time - NOMINAL_DAY_ZERO) // DAY}"
        return f"{local:%a} {local.day} {local:%b %Y}"

    def label(self, time: int) -> str:
        """A time for people: "Fri 8 Feb 2013 19:12"."""
        return f"{self.day_label(time)} {self.local(time):%H:%M}"

    def parse(self, written: str | datetime) -> int:
        """Read ISO 8601, or "day 12 08:30" where dates are nominal. A time with no offset is local."""
        if isinstance(written, str):
            if self.nominal and (match := _NOMINAL_TIME.fullmatch(written.strip())):
                day, hour, minute = (int(part or 0) for part in match.groups())
                return NOMINAL_DAY_ZERO + day * DAY + hour * HOUR + minute * 60
            try:
                written = datetime.fromisoformat(written.strip())
            except ValueError:
                example = "'day 12 08:30'" if self.nominal else "2013-02-08T19:12"
                raise MobilityError(f"{written!r} is not a time. Write it like {example}.") from None
        if not 1900 <= written.year <= 2200:
            raise MobilityError(f"{written.isoformat()} is outside the years 1900 to 2200. Check the date.")
        aware = written if written.tzinfo else written.replace(tzinfo=ZoneInfo(self.timezone))
        return int(aware.timestamp() // 1)
