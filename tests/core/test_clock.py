import numpy as np
import pytest

from mobility.core.clock import Clock
from mobility.core.errors import MobilityError

NEW_YORK = Clock("America/New_York")


def test_a_time_without_an_offset_is_local_in_summer_and_winter():
    assert NEW_YORK.parse("2012-07-01T08:00") == NEW_YORK.parse("2012-07-01T12:00Z")
    assert NEW_YORK.parse("2012-12-01 08:00") == NEW_YORK.parse("2012-12-01T13:00Z")


def test_weekday_and_hour_are_local():
    time = NEW_YORK.parse("2013-02-09T00:30Z")
    assert NEW_YORK.moment(time)[2:] == (4, 19.5)
    assert NEW_YORK.wall_seconds(np.array([time])) == time - 5 * 3600
    assert (NEW_YORK.label(time), NEW_YORK.iso(time)) == ("Fri 8 Feb 2013 19:30", "2013-02-08T19:30:00-05:00")


def test_nominal_days_are_read_and_shown_by_number():
    clock = Clock("UTC", nominal=True)
    assert clock.iso(clock.parse("day 12 08:30")) == "2000-01-14T08:30:00+00:00"
    assert clock.label(clock.parse("2000-01-02")) == "Sun day 0 00:00"


@pytest.mark.parametrize("written", ["yesterday", "", "day 3 08:00", "0001-01-01"])
def test_what_is_not_a_time_is_refused(written):
    with pytest.raises(MobilityError):
        NEW_YORK.parse(written)
