"""The one check that every model makes of an array that it is given."""

import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucourse.text.language import tr

Array = NDArray[Any]
MAX_VALUES = 2**22


def numbers(value: object, what: str) -> Array:
    """Return a copy of `value` as an array, or raise a ValueError that says what it should be."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(tr("The rows of {what} must all have the same length.", what=what)) from None
    if array.dtype.kind not in "iuf":
        raise ValueError(
            tr("{what} must be an array of integers or floats, not {value}.", what=what, value=reprlib.repr(value))
        )
    if not 1 <= array.size <= MAX_VALUES:
        raise ValueError(
            tr(
                "{what} has {size:,} values, and the model takes from 1 to {most:,}.",
                what=what,
                size=array.size,
                most=MAX_VALUES,
            )
        )
    return array.copy()
