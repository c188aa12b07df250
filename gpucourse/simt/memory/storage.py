"""The memories: plain bytes, read and written at one address for each lane.

`read`, `write` and `flat` take the array to work on, so that a map of what has been written can be laid out like
the memory itself. Its elements stand for 2**scale bytes each.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucourse.simt.ir.types import Ints, Value
from gpucourse.simt.lanes import Layout
from gpucourse.simt.memory.patterns import Request


class Memory:
    """One allocation of global memory, or the constants; or with `each_block`, the shared memory of a batch's blocks."""

    def __init__(self, data: NDArray[np.uint8], start: int = 0, each_block: int = 0) -> None:
        self.data, self.start, self.stop, self._each_block = data, start, start + (each_block or len(data)), each_block
        self.is_watched, self.changes = False, 0
        self._views: dict[tuple[np.dtype[Any], int], NDArray[Any]] = {}

    def elements(self, dtype: np.dtype[Any], scale: int) -> NDArray[Any]:
        """Fields of packed records start anywhere. With a scale of 0 the elements overlap, one at each address."""
        view = self._views.get((dtype, scale))
        if view is None:
            length = (len(self.data) - dtype.itemsize >> scale) + 1
            view = self._views[dtype, scale] = np.ndarray(max(length, 0), dtype, self.data, strides=(1 << scale,))
        return view

    def read(self, array: NDArray[Any], request: Request, shift: int, scale: int) -> Value:
        indices = self.indices(request, shift, scale)
        if scale or array.itemsize == 1:
            return array.take(indices, mode="clip")  # the index of an idle lane is junk
        return array[np.clip(indices, 0, len(array) - 1)]

    def write(self, array: NDArray[Any], request: Request, shift: int, scale: int, value: Value) -> None:
        array[self.flat(request, shift, scale)] = request.lanes.flat(value) if value.ndim else value

    def indices(self, request: Request, shift: int, scale: int) -> Value:
        return request.indices(self._each_block, scale) + (shift - self.start >> scale)

    def flat(self, request: Request, shift: int, scale: int) -> Ints:
        return request.flat_indices(self._each_block, scale) + (shift - self.start >> scale)

    def watch_for_changes(self) -> int:
        """Have `changes` go up at the next store that changes a value. Only a waiting loop needs to know."""
        self.is_watched = True
        return self.changes


class LocalMemory(Memory):
    """Every thread's local arrays. As on a GPU they are interleaved, `unit` bytes of each thread in turn, so that
    one index in all threads is one run of memory."""

    def __init__(self, layout: Layout, frame: int, unit: int) -> None:
        super().__init__(np.zeros(layout.size * frame, np.uint8))
        self.stop = self.frame = frame
        self.unit, self.layout = unit, layout
        self._rows: dict[tuple[int, int], tuple[NDArray[Any], NDArray[Any]]] = {}  # each with the array that it is of

    def make_room(self, depth: int) -> None:
        """Each level of a recursion has a frame of its own."""
        if self.stop < (stop := (depth + 1) * self.frame):
            self.data = np.concatenate([self.data, np.zeros((stop - self.stop) * self.layout.size, np.uint8)])
            self.stop, self._views = stop, {}

    def read(self, array: NDArray[Any], request: Request, shift: int, scale: int) -> Value:
        row = self._row(array, request, shift, scale)
        return super().read(array, request, shift, scale) if row is None else row.copy()

    def write(self, array: NDArray[Any], request: Request, shift: int, scale: int, value: Value) -> None:
        row, mask = self._row(array, request, shift, scale), request.lanes.mask
        if row is None:
            super().write(array, request, shift, scale, value)
        elif mask is None:
            row[...] = value
        else:
            np.copyto(row, value, where=mask)

    def indices(self, request: Request, shift: int, scale: int) -> Value:
        layout, address = request.lanes.layout, request.offsets + shift
        before = address // self.unit * (self.unit * (self.layout.size - 1))
        return address + before + layout.number.reshape(layout.shape) * self.unit >> scale

    def flat(self, request: Request, shift: int, scale: int) -> Ints:
        indices: Ints = request.lanes.flat(self.indices(request, shift, scale))
        return indices

    def _row(self, array: NDArray[Any], request: Request, shift: int, scale: int) -> NDArray[Any] | None:
        if request.offsets.ndim or request.lanes.layout is not self.layout:
            return None
        key = id(array), request.low + shift
        if key not in self._rows:
            row, rest = divmod(request.low + shift, self.unit)
            span = self.unit * self.layout.size
            own = array[row * span + rest >> scale : (row + 1) * span >> scale : self.unit >> scale]
            self._rows[key] = own.reshape(self.layout.shape), array
        return self._rows[key][0]
