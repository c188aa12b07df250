"""The list of instructions that lowering writes, and the registers that each one's result takes."""

import math
from collections.abc import Sequence

from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.memory.costs import WORD_BYTES
from gpucourse.sm.codegen.instructions import Input, LinearSum, Pending, RuntimeValue
from gpucourse.sm.codegen.linear_sums import simplest

MAX_MERGED_PRODUCERS = 4  # a value that lanes got in different ways waits for the latest so many


class Emitter:
    def __init__(self) -> None:
        self.pending: list[Pending] = []
        self.group = 0  # instructions are reordered only within one
        self.event = 0  # the position of the one at hand
        self._sums: dict[LinearSum, RuntimeValue] = {}

    def emit(
        self, kind: str, slots: int, inputs: Sequence[Input], operation: Operation, words: int = 0
    ) -> RuntimeValue:
        producers: tuple[Pending, ...] = ()
        depth = 0
        for value in inputs:
            if isinstance(value, LinearSum):
                value = self.worked_out(value, operation)
            if isinstance(value, RuntimeValue):
                producers += value.producers
                if value.load_depth > depth:
                    depth = value.load_depth
        words = words or _result_words(kind, operation, producers)
        pending = Pending(kind, slots, producers, operation, self.event, self.group, words)
        self.pending.append(pending)
        return RuntimeValue((pending,), depth)

    def worked_out(self, value: LinearSum, operation: Operation) -> RuntimeValue:
        """One addition takes the newest term, the constant, and the sum of the older terms, which other sums share."""
        if value not in self._sums:
            newest = max(value.terms, key=lambda term: (bool(term[0].producers), term[0].serial))
            operands: list[Input] = [newest[0]]
            if older := value.terms - {newest}:
                operands.append(simplest(dict(older), 0))
            self._sums[value] = self.emit("int", 1, operands, Operation(Op.ADD_LIKE, operation.line, "+"))
        return self._sums[value]


def bundle(values: Sequence[Input]) -> Input:
    """One value that waits for them all, and takes no instruction."""
    parts = runtime_values(values)
    if not parts and len(set(values)) == 1:
        return values[0]
    producers = tuple(dict.fromkeys(producer for part in parts for producer in part.producers))
    return RuntimeValue(producers[-MAX_MERGED_PRODUCERS:], load_depth(parts))


def runtime_values(inputs: Sequence[Input]) -> list[RuntimeValue]:
    found = []
    for value in inputs:
        if isinstance(value, LinearSum):
            found += [term for term, _ in value.oldest_first()]
        elif isinstance(value, RuntimeValue):
            found.append(value)
    return found


def load_depth(values: Sequence[RuntimeValue]) -> int:
    return max([value.load_depth for value in values], default=0)


def _result_words(kind: str, operation: Operation, producers: Sequence[Pending]) -> int:
    """The registers that an instruction's result takes. A comparison's goes to a predicate register."""
    if kind in ("store", "barrier", "control") or operation.kind is Op.COMPARISON or operation.is_async:
        return 0
    if operation.unit == "int" and kind not in ("load", "atomic") and operation.dtypes:
        return 1  # numba's integers have 64 bits, but its compiler drops the half that nothing needs
    if operation.size and operation.kind is not Op.ITERATION:
        return math.ceil(operation.size / WORD_BYTES)
    return max([1, *(producer.words for producer in producers)]) if operation.kind is Op.SELECTION else 1
