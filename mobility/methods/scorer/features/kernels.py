"""Turning gaps in time and space into weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mobility.methods.scorer.features.columns import Float32Array


def bell(squared: NDArray[Any], width: float | Float32Array) -> Float32Array:
    """1 at zero and a quarter at `width`, with a long tail. It takes squared distances."""
    area = width * width
    values = squared + area
    np.divide(area, values, out=values)
    values *= values
    return values


def column(*values: float) -> Float32Array:
    """Constants that broadcast against a row, to try several widths or centres in one step."""
    return np.array(values, np.float32)[:, None]


def log_hours(days: NDArray[Any]) -> NDArray[Any]:
    return np.log(np.abs(days) * 24 + 0.1)
