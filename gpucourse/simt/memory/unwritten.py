"""Remember, from one launch to the next, which bytes of a device array nothing has written.

An allocation has a map with a flag for each of its bytes. A view finds its own part of the map by its address, so
slices, transposes and views of another type all share it.
"""

import weakref
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from gpucourse.simt.ir.types import Mask

JUNK = 0x0BAD0BAD

_maps: dict[int, Mask] = {}  # by the id of the array that owns the memory


def junk_of(dtype: np.dtype[Any]) -> NDArray[Any]:
    """What stands for an undefined value, so that no kernel is right by luck."""
    return np.array(np.nan if dtype.kind in "fc" else JUNK).astype(dtype)


def owner_of(data: NDArray[Any]) -> NDArray[Any]:
    while isinstance(data.base, np.ndarray):
        data = data.base
    return data


def fill_with_junk(data: NDArray[Any]) -> None:
    """Make it like memory that a GPU has just allocated."""
    if data.dtype.kind in "biufc":
        data[...] = junk_of(data.dtype)
    set_unwritten(data, np.True_)


def unwritten_bytes(data: NDArray[Any]) -> Mask | None:
    """The array's flags, with a last axis for the bytes of an element. None if all of it has been written."""
    if id(owner_of(data)) not in _maps or not data.size:
        return None
    flags = _flags_of(data)
    return flags if flags.any() else None


def set_unwritten(data: NDArray[Any], flags: Mask | np.bool_ | None) -> None:
    """`flags` are as `unwritten_bytes` gives them, so None says that all of it has been written."""
    owner = owner_of(data)
    if not data.size or (flags is None and id(owner) not in _maps):
        return
    if id(owner) not in _maps:
        low, high = byte_bounds(owner)
        _maps[id(owner)] = np.zeros(high - low, np.bool_)
        weakref.finalize(owner, _maps.pop, id(owner))
    _flags_of(data)[...] = False if flags is None else flags


def flags_within(flags: Mask, offset: int, data: NDArray[Any]) -> Mask:
    """The part of a map that belongs to an array whose first element is at `offset`."""
    if not data.size:
        return np.zeros((*data.shape, data.itemsize), np.bool_)
    return np.ndarray((*data.shape, data.itemsize), np.bool_, flags, offset, (*data.strides, 1))


def _flags_of(data: NDArray[Any]) -> Mask:
    owner = owner_of(data)
    low, _ = byte_bounds(owner)
    return flags_within(_maps[id(owner)], data.ctypes.data - low, data)
