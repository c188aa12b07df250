"""Record the instructions that an answer gives to a Core, and replay them on another.

A Core works out its own timing. So the judge takes only the instructions from an answer, and times them itself.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from gpucourse.accelerators.cores import COMPUTE, COPY_IN, COPY_OUT, Buffer, Core
from gpucourse.accelerators.operands import Array
from gpucourse.exercises.calling import AnswerFailed
from gpucourse.exercises.verdict_texts import Said
from gpucourse.text.spelling import counted

# A unit, the numbers of its buffers, the values that it moved or made, and the slice of a given array that holds them.
Location = tuple[int, slice] | None
Command = tuple[str, list[int], Array, Location]


class RecordingCore(Core):
    def __init__(self, arrays: Sequence[Array]) -> None:
        super().__init__()
        self._arrays = arrays
        self.commands: list[Command] = []

    def copy_in(self, buffer: Buffer, source: Array) -> None:
        super().copy_in(buffer, source)
        self.commands.append((COPY_IN, [buffer.number], source.copy(), self._location(source)))

    def compute(self, function: Callable[..., Array], buffer: Buffer, *others: Buffer) -> None:
        super().compute(function, buffer, *others)
        self.commands.append((COMPUTE, [each.number for each in (buffer, *others)], self._held_by(buffer), None))

    def copy_out(self, target: Array, buffer: Buffer) -> None:
        super().copy_out(target, buffer)
        self.commands.append((COPY_OUT, [buffer.number], target.copy(), self._location(target)))

    def _location(self, part: Array) -> Location:
        for number, whole in enumerate(self._arrays):
            if np.shares_memory(part, whole) and part.strides[0] > 0:
                start = (part.ctypes.data - whole.ctypes.data) // whole.itemsize
                step = part.strides[0] // whole.itemsize
                return number, slice(start, start + step * part.size, step)
        return None


def record(answer: Callable[..., object], *arrays: Array) -> tuple[list[int], list[Command], Sequence[Array]]:
    """The size of each buffer, the instructions, and the arrays as the answer left them."""
    core = RecordingCore(arrays)
    try:
        answer(core, *arrays)
    except Exception as error:
        given = counted(arrays[0].size, "value")
        raise AnswerFailed(Said.RAISED(given=given, error=type(error).__name__, message=error)) from None
    return [buffer.capacity for buffer in core.buffers], core.commands, arrays


def replay(capacities: Sequence[int], commands: Sequence[Command], arrays: Sequence[Array]) -> Core:
    core = Core()
    buffers = [core.buffer(capacity) for capacity in capacities]
    for unit, numbers, values, location in commands:
        first, *others = (buffers[number] for number in numbers)
        in_memory = arrays[location[0]][location[1]] if location else np.array(values)
        if unit == COPY_IN:
            core.copy_in(first, in_memory)
        elif unit == COPY_OUT:
            core.copy_out(in_memory, first)
        else:
            core.compute(partial(_recorded, values), first, *others)
    return core


def _recorded(result: Array, *operands: Any) -> Array:
    return result
