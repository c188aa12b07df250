"""A core with no warps and no cache: two copy engines, a vector unit, and buffers that the program manages.

Each unit runs its own instructions in order. An instruction starts as soon as its unit and its buffers are free.
The speeds are invented, and belong to no real chip.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpucourse.accelerators.operands import MAX_VALUES, Array
from gpucourse.text.language import tr
from gpucourse.text.spelling import commas, counted, whole_number

COPY_IN, COMPUTE, COPY_OUT = UNITS = ("copy in", "compute", "copy out")
MAX_INSTRUCTIONS = 3000
MAX_LATENCY = 1_000_000
VALUE_BYTES = 4


@dataclass(eq=False)
class Buffer:
    number: int
    capacity: int
    values: Array | None = None
    free_at: int = 0

    def __repr__(self) -> str:
        return tr("<buffer {number}, for {values}>", number=self.number, values=counted(self.capacity, "value"))


class CoreInstruction(NamedTuple):
    unit: str
    buffer: int
    values: int
    start: int
    end: int
    in_memory: Array | None  # the part of global memory that a copy reads or writes


class Core:
    """One core, with `memory` bytes for buffers of float32. It runs each instruction as it is given, up to 3,000.

    A copy takes `latency` cycles, plus one for every `bytes_per_cycle` bytes. The vector unit computes
    `values_per_cycle` results in a cycle.

    >>> core, x, out = Core(), np.full(256, 9, np.float32), np.zeros(256, np.float32)
    >>> buffer = core.buffer(256)
    >>> core.copy_in(buffer, x)
    >>> core.compute(np.sqrt, buffer)
    >>> core.copy_out(out, buffer)
    >>> float(out[0]), core.cycles, core.bytes_moved
    (3.0, 256, 2048)
    """

    def __init__(
        self, *, memory: int = 4096, latency: int = 32, bytes_per_cycle: int = 32, values_per_cycle: int = 2
    ) -> None:
        self.memory = whole_number(memory, "memory", VALUE_BYTES, VALUE_BYTES * MAX_VALUES)
        self.latency = whole_number(latency, "latency", 0, MAX_LATENCY)
        self.bytes_per_cycle = whole_number(bytes_per_cycle, "bytes_per_cycle", 1)
        self.values_per_cycle = whole_number(values_per_cycle, "values_per_cycle", 1)
        self.buffers: list[Buffer] = []
        self.instructions: list[CoreInstruction] = []
        self._free_at = dict.fromkeys(UNITS, 0)

    def buffer(self, values: int) -> Buffer:
        """Reserve room on the chip for this many values. It is never given back."""
        values = whole_number(values, tr("A buffer's size"), 1)
        left = self.memory - VALUE_BYTES * sum(buffer.capacity for buffer in self.buffers)
        if VALUE_BYTES * values > left:
            raise ValueError(
                tr(
                    "A buffer of {values} needs {needed:,} bytes, but only {left:,} of the core's {memory:,} bytes are "
                    "left. Use smaller buffers, or fewer.",
                    values=counted(values, "value"),
                    needed=VALUE_BYTES * values,
                    left=left,
                    memory=self.memory,
                )
            )
        self.buffers.append(Buffer(len(self.buffers), values))
        return self.buffers[-1]

    def copy_in(self, buffer: Buffer, source: Array) -> None:
        """Replace what `buffer` holds with `source`, a slice of an array in global memory."""
        self._check_copy(buffer, source, "copy_in(buffer, x[start:stop])")
        if source.size > buffer.capacity:
            raise ValueError(
                tr(
                    "{size:,} values do not fit in a buffer for {capacity:,}.",
                    size=source.size,
                    capacity=buffer.capacity,
                )
            )
        self._issue(COPY_IN, [buffer], source.size, source)
        buffer.values = source.copy()

    def compute(self, function: Callable[..., Array], buffer: Buffer, *others: Buffer) -> None:
        """Replace what `buffer` holds with `function(buffer, *others)`, which must work element by element."""
        if not callable(function):
            raise TypeError(tr("The function comes first, as in compute(np.sqrt, buffer)."))
        operands = [self._held_by(each).copy() for each in (buffer, *others)]
        if isinstance(function, np.ufunc) and function.nin != len(operands):
            raise TypeError(
                tr(
                    "np.{name} needs {buffers}, not {count}.",
                    name=function.__name__,
                    buffers=counted(function.nin, "buffer"),
                    count=len(operands),
                )
            )
        if len({operand.size for operand in operands}) > 1:
            raise ValueError(
                tr("The buffers hold different numbers of values: {sizes}.", sizes=[each.size for each in operands])
            )
        result = np.asarray(function(*operands), np.float32)
        if result.shape != operands[0].shape:
            raise ValueError(
                tr("The function must return one result for each value, not the shape {shape}.", shape=result.shape)
            )
        self._issue(COMPUTE, [buffer, *others], result.size)
        buffer.values = result

    def copy_out(self, target: Array, buffer: Buffer) -> None:
        """Write what `buffer` holds to `target`, a slice of an array in global memory."""
        self._check_copy(buffer, target, "copy_out(out[start:stop], buffer)")
        values = self._held_by(buffer)
        if target.size != values.size:
            raise ValueError(
                tr("The buffer holds {held:,} values, but the target has {size:,}.", held=values.size, size=target.size)
            )
        self._issue(COPY_OUT, [buffer], values.size, target)
        target[:] = values

    def _issue(self, unit: str, buffers: Sequence[Buffer], values: int, in_memory: Array | None = None) -> None:
        """Decide when an instruction runs. All overlap comes from this one rule."""
        if len(self.instructions) == MAX_INSTRUCTIONS:
            raise ValueError(
                tr(
                    "The model runs at most {most:,} instructions. Use larger tiles or less data.",
                    most=MAX_INSTRUCTIONS,
                )
            )
        start = max(self._free_at[unit], *(buffer.free_at for buffer in buffers))
        if in_memory is None:
            end = start + math.ceil(values / self.values_per_cycle)
        else:
            start = self._after_other_copies(in_memory, start)
            end = start + self.latency + math.ceil(in_memory.nbytes / self.bytes_per_cycle)
        self._free_at[unit] = end
        for buffer in buffers:
            buffer.free_at = end
        self.instructions.append(CoreInstruction(unit, buffers[0].number, values, start, end, in_memory))

    def _after_other_copies(self, in_memory: Array, start: int) -> int:
        """Two copies that touch the same part of global memory keep their order."""
        unfinished = [other for other in self.instructions if other.end > start and other.in_memory is not None]
        return max([start, *(other.end for other in unfinished if np.shares_memory(other.in_memory, in_memory))])

    @property
    def cycles(self) -> int:
        return max(self._free_at.values())

    @property
    def bytes_moved(self) -> int:
        return sum(each.in_memory.nbytes for each in self.instructions if each.in_memory is not None)

    def utilization(self, unit: str = COMPUTE) -> float:
        """The share of all cycles in which a unit is busy."""
        if unit not in UNITS:
            raise ValueError(tr("Unknown unit {unit!r}. Choose from: {names}.", unit=unit, names=commas(UNITS)))
        return sum(each.end - each.start for each in self.instructions if each.unit == unit) / (self.cycles or 1)

    def __repr__(self) -> str:
        return tr(
            "{cycles:,} cycles, {moved:,} bytes moved, vector unit {share:.0%} busy",
            cycles=self.cycles,
            moved=self.bytes_moved,
            share=self.utilization(),
        )

    def _held_by(self, buffer: Buffer) -> Array:
        if not any(buffer is own for own in self.buffers):
            raise TypeError(
                tr("The vector unit works only on this core's buffers. Use core.buffer and core.copy_in first.")
            )
        if buffer.values is None:
            raise ValueError(tr("Nothing has been copied into buffer {number} yet.", number=buffer.number))
        return buffer.values

    def _check_copy(self, buffer: object, array: object, example: str) -> None:
        if not any(buffer is own for own in self.buffers) or not isinstance(array, np.ndarray):
            raise TypeError(
                tr(
                    "A copy needs one of this core's buffers and a NumPy array, destination first: {example}.",
                    example=example,
                )
            )
        if array.dtype != np.float32 or array.ndim != 1 or not array.size:
            raise ValueError(
                tr(
                    "A copy needs a 1-D array of float32 that is not empty. This is {dtype}, of shape {shape}.",
                    dtype=array.dtype,
                    shape=array.shape,
                )
            )
