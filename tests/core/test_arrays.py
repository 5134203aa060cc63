from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mobility.core.arrays import commonest


@pytest.mark.slow
@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(-1, 12)))
def test_commonest_agrees_with_counting_from_the_end(values):
    found, counts = commonest(np.array(values, np.int64))
    assert list(zip(found.tolist(), counts.tolist(), strict=True)) == Counter(values[::-1]).most_common()
