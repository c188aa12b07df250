"""Find arrays in dynamic shared memory that overwrite one another. They all start at the same byte.

Two names for one memory are fine as such: at different offsets, one after the other, or to see the same data as another
type. The fault is to write through one name, overwrite that through another without having read it, and then read
through the first.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gpucourse.simt.ir.allocations import WIDEST_ELEMENT
from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.ir.types import Ints, Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.machine.batch import Batch
from gpucourse.simt.sanitizer.messages import UndefinedText

MAX_NAMES = 16  # each has a bit in the maps
NOBODY = 0


class OverlapCheck:
    """Serves all the accesses to dynamic shared memory, for one batch."""

    def __init__(self, dtypes: Mapping[str, np.dtype[Any]]) -> None:
        self._dtypes = dtypes
        self._bits = {name: np.uint16(1 << index) for index, name in enumerate(dtypes)}
        # For each byte of each block.
        self._owner = np.zeros(0, np.uint16)  # the name whose data it holds
        self._lost = np.zeros(0, np.uint16)  # the names whose data another has overwritten

    def __call__(self, name: str, site: Operation, batch: Batch, lanes: Lanes, address: Value, *values: Value) -> None:
        run = batch.run
        offsets, shift = address
        start = offsets + shift
        inside = lanes.where(start >= 0)
        if inside is None or not batch.knows_what_is_written:
            return
        if not len(self._owner):
            self._owner = np.zeros(batch.blocks * run.shared_bytes, np.uint16)
            self._lost = np.zeros_like(self._owner)
        first_bytes = inside.block * run.shared_bytes + inside.flat(start)
        touched = first_bytes[:, None] + np.arange(site.size)
        if site.kind is not Op.STORE:
            self._read(name, site, batch, inside, touched)
        if site.kind is not Op.LOAD:
            self._write(name, touched)
            if site.size == WIDEST_ELEMENT and not np.any(values[0]):  # a wide view clears the memory for all
                self._owner[touched] = NOBODY

    def _read(self, name: str, site: Operation, batch: Batch, lanes: Lanes, touched: Ints) -> None:
        bit = self._bits[name]
        is_lost = (self._lost[touched] & bit) != 0
        if faulty := lanes.where(lanes.unflat(is_lost.any(axis=1))):
            owner = self._owner[touched][is_lost][0]
            others = [other for other in self._bits if other != name]
            other = next((other for other in others if self._bits[other] == owner), others[0])
            self._report(name, other, site, batch, faulty)
        self._owner[touched[~is_lost]] = bit  # it reads this data on purpose, so it may also change it

    def _report(self, name: str, other: str, site: Operation, batch: Batch, faulty: Lanes) -> None:
        dtypes, spellings = self._dtypes, batch.run.program.spellings
        fields = {"name": name, "other": other}
        if dtypes[name] == dtypes[other]:
            text = UndefinedText.DYNAMIC_ARRAYS_OVERLAP
            carving = spellings.second_dynamic_array.format(first=name, second=other)
        else:
            text = UndefinedText.DYNAMIC_TYPES_OVERLAP
            first, second = sorted([name, other], key=lambda array: -dtypes[array].itemsize)
            ratio = dtypes[first].itemsize // dtypes[second].itemsize
            start = "n" if ratio == 1 else f"{ratio} * n"
            carving = spellings.second_dynamic_type.format(first=first, second=second, type=dtypes[second], start=start)
            fields |= {"first": first, "second": second}
        batch.report("overlap", site.line, faulty, text, carving=carving, **fields)

    def _write(self, name: str, touched: Ints) -> None:
        bit = self._bits[name]
        self._lost[touched] = (self._lost[touched] | self._owner[touched]) & ~bit
        self._owner[touched] = bit
