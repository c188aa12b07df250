"""Find reads of memory that nobody has written."""

import math
from functools import reduce

import numpy as np

from gpucourse.simt.ir.operations import Op
from gpucourse.simt.ir.types import Mask, Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.memory.costs import log2
from gpucourse.simt.memory.patterns import AccessPattern
from gpucourse.simt.memory.storage import LocalMemory, Memory
from gpucourse.simt.sanitizer.cells import CheckedAccess

MAX_KNOWN = 100_000
MAX_PIECE_BYTES = 8  # the widest integer


class GlobalInitCheck:
    """Checks an allocation of global memory that the host has not filled. Its flags outlive the launch."""

    def __init__(self, flags: Mask, start: int) -> None:
        """There is a flag for each byte, set while nothing has written it."""
        self._flags = Memory(flags.view(np.uint8), start)
        self.first_signalled_by: dict[int, int] = {}  # by address: the block, if a signal was the first write there

    def unwritten(self, pattern: AccessPattern, shift: int, scale: int) -> Value | None:
        """Return which lanes read what nobody has written, or None if none do."""
        flags, scale, shifts = self._pieces(pattern, shift, scale)
        found = reduce(np.bitwise_or, (self._flags.read(flags, pattern, own, scale) for own in shifts))
        return found != 0 if np.count_nonzero(found) else None

    def mark_written(self, pattern: AccessPattern, shift: int, scale: int) -> None:
        flags, scale, shifts = self._pieces(pattern, shift, scale)
        for own in shifts:
            self._flags.write(flags, pattern, own, scale, np.uint8(0))

    def _pieces(self, pattern: AccessPattern, shift: int, scale: int) -> tuple[Value, int, range]:
        """The flags as integers that each cover a piece of an element; their scale; and the shift of each piece."""
        size = math.gcd(pattern.size, MAX_PIECE_BYTES)
        scale = min(scale, log2(size))
        return self._flags.elements(np.dtype(f"u{size}"), scale), scale, range(shift, shift + pattern.size, size)


class InitCheck:
    """Checks shared or local memory. It keeps a map of the cells that have been written, laid out like the memory itself."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._maps: dict[int, Mask] = {}  # by cell size
        self._known_written: set[tuple[int, int, frozenset[int]]] = set()  # patterns, with a shift and idle bytes

    def check(self, access: CheckedAccess) -> Value | None:
        """Return which lanes read what nobody has written, or None if none did."""
        pattern = access.pattern
        key = pattern.serial, access.shift, access.site.idle_bytes
        if key in self._known_written:
            return None
        kind = access.site.kind
        unwritten = None if kind is Op.STORE else self.unwritten(access)
        if kind is not Op.LOAD:
            for shift in access.cell_shifts():
                self._memory.write(self._map(access.cell_size), pattern, shift, log2(access.cell_size), np.True_)
        if unwritten is not None:
            return unwritten
        if len(self._known_written) > MAX_KNOWN:
            self._known_written.clear()
        self._known_written.add(key)
        return None

    def unwritten(self, access: CheckedAccess) -> Value | None:
        """Like `check`, but it marks nothing as written."""
        written, unwritten = self._map(access.cell_size), None
        for shift in access.cell_shifts():
            found = self._memory.read(written, access.pattern, shift, log2(access.cell_size))
            if np.count_nonzero(found) < found.size:
                unwritten = ~found if unwritten is None else unwritten | ~found
        return unwritten if unwritten is not None and access.pattern.lanes.any(unwritten) else None

    def forget(self, lanes: Lanes, span: range) -> None:
        """These bytes of local memory are a new array."""
        memory = self._memory
        assert isinstance(memory, LocalMemory)
        self._known_written.clear()
        first_row, within_unit = divmod(span.start, memory.unit)
        rows = slice(first_row, math.ceil(span.stop / memory.unit))
        threads = slice(None) if lanes.is_everyone else lanes.ids
        for cell_size in list(self._maps):
            cells_per_unit = max(1, memory.unit // cell_size)
            cells = slice(within_unit // cell_size, (within_unit + len(span)) // cell_size)
            self._map(cell_size).reshape(-1, memory.layout.size, cells_per_unit)[rows, threads, cells] = False

    def _map(self, cell_size: int) -> Mask:
        cells = len(self._memory.data) // cell_size
        known = self._maps.get(cell_size)
        if known is None:
            self._maps[cell_size] = np.zeros(cells, np.bool_)
        elif len(known) < cells:  # a recursion makes local memory grow
            self._maps[cell_size] = np.pad(known, (0, cells - len(known)))
        return self._maps[cell_size]
