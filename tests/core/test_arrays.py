from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mobility.core.arrays import commonest, distinct


@pytest.mark.slow
@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(-1, 12)), st.sampled_from([1, 101]))
def test_commonest_agrees_with_counting_from_the_end(values, times):
    values = values * times  # long arrays are counted in another way
    found, counts = commonest(np.array(values, np.int64))
    assert list(zip(found.tolist(), counts.tolist(), strict=True)) == Counter(values[::-1]).most_common()


@pytest.mark.parametrize("times", [1, 101])
def test_distinct_keeps_each_value_where_it_first_occurs(times):
    assert distinct(np.array([7, 2, 7] * times), np.array([-1, 2])).tolist() == [7, 2, -1]
