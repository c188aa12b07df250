"""Fold constants, reuse a result that is already there, fuse multiply-add, and unroll `for` loops."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

from gpucourse.simt.ir.operations import Op, Operand, Operation, Slot
from gpucourse.simt.ir.types import NONE
from gpucourse.simt.memory.costs import WORD_BYTES
from gpucourse.simt.samples import Event
from gpucourse.sm.codegen.costs import EXCHANGES, cost
from gpucourse.sm.codegen.instructions import Input, LinearSum, Pending, RuntimeValue, SourceRewrites
from gpucourse.sm.codegen.linear_sums import MAX_TERMS, added, as_sum, scaled, simplest, variable_part
from gpucourse.sm.constants import constant

Inputs = tuple[Input, ...]
FOLDED: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "/": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "^": operator.xor,
}
DIVISIONS = ("//", "/", "%")
ALL_LANES = -1  # as a mask of any width
INTEGER_BITS = 64
POINTER_WORDS = 2
MAX_FACTOR = 2**40  # a product with a larger one is a hash, say, and no index
MAX_PRODUCT_TERMS = MAX_TERMS + 2  # counting the constant parts, which are mostly 0
MAX_MERGED_PRODUCERS = 4  # a value that lanes got in different ways waits for the latest so many


class Lowering:
    """Give it one warp's events in order. `in_memory` names the local arrays that cannot live in registers."""

    def __init__(self, in_memory: frozenset[str], rewrites: SourceRewrites) -> None:
        self.pending: list[Pending] = []
        self.indexed_by_variable: set[str] = set()
        self._in_memory, self._rewrites = in_memory, rewrites
        self._group = 0  # instructions are reordered only within one
        self._event = 0  # the position of the one at hand
        self._results: dict[Operation, Inputs] = {}  # the latest of each
        self._bases: dict[Operand, tuple[object, Inputs]] = {}  # by address: its variable part, and its indices
        self._variables: dict[Slot, list[tuple[int, Inputs]]] = {}  # for each mask of lanes, what those hold
        self._computed: dict[object, Input] = {}  # by expression, so that a common one is computed once
        self._products: dict[Input, Inputs] = {}  # the factors of each, for an addition to fuse with
        self._elements: dict[int, Slot] = {}  # by address, those of local arrays that live in registers
        self._iterations: dict[Slot | None, int] = {}  # by loop variable: how many have begun
        self._counters: dict[Slot | None, RuntimeValue] = {}  # by loop variable: its value when the unrolled body began
        self._scaled_indices: set[object] = set()  # those that have been paid for
        self._loaded: dict[object, dict[object, Inputs]] = {}  # by memory, then by element
        self._accesses: dict[object, list[Pending]] = {}  # by memory: its last store, and the loads since
        self._folded: list[Operation] = []  # assignments in this loop whose values were worked out
        self._skip_test = False  # unrolling has removed this iteration's

    def add(self, position: int, event: Event, mask: int) -> None:
        self._event, operation = position, event.operation
        operands = [self._read(operand, mask) for operand in operation.operands]
        inputs = tuple([value for values in operands for value in values])
        match operation.kind:
            case Op.MOVE:
                self._write(operation.target, mask, inputs)
                if len(inputs) == 1 and isinstance(inputs[0], int) and not isinstance(operation.operands[0], str):
                    self._folded.append(operation)
            case Op.RENAME:
                self._results[operation] = inputs
            case Op.ADDRESS:
                self._results[operation] = (self._address(operation, inputs),)
            case Op.LOOP:
                self._iterations[operation.target] = 0
                self._folded.clear()
            case Op.ITERATION:
                self._start_iteration(operation, mask)
            case Op.FAULT | Op.GAP:
                pass
            case Op.BRANCH:
                self._branch(operation, inputs, mask)
            case Op.LOAD | Op.STORE if operation.space == "local" and self._is_in_registers(operation, inputs):
                assert event.addresses is not None
                element = self._elements.setdefault(int(event.addresses[0]), Slot("an element", NONE))
                if operation.kind is Op.STORE:
                    self._write(element, mask, inputs[1:])
                else:
                    self._results[operation] = self._read(element, mask)
            case Op.LOAD | Op.STORE | Op.ATOMIC:
                self._results[operation] = self._access(operation, inputs, mask)
            case Op.FENCE | Op.SYNCWARP | Op.PRINT:
                self._end_group()
            case Op.BARRIER | Op.GRID_SYNC:
                self._results[operation] = (self._emit("barrier", 1, inputs, operation),)
                self._end_group()
            case _:
                self._results[operation] = (self._compute(operation, inputs),)

    def held(self) -> set[Pending]:
        """The instructions whose results are in variables now."""
        values = (value for writes in self._variables.values() for _, values in writes for value in values)
        return {producer for value in values if isinstance(value, RuntimeValue) for producer in value.producers}

    def _read(self, operand: Operand, mask: int) -> Inputs:
        if isinstance(operand, str):
            return _literal(operand)
        if isinstance(operand, Operation):
            return self._results.get(operand, ())  # empty if no lane of this warp took that side of a choice
        if operand not in self._variables:  # a parameter
            self._variables[operand] = [(ALL_LANES, (RuntimeValue(),))]
        found = [values for writers, values in self._variables[operand] if writers & mask]
        if len(found) == 1:
            return found[0]
        # After a branch, different lanes hold the results of different instructions, all in one register.
        merged = (self._bundle([value for values in found for value in values]),)
        self._write(operand, mask, merged)
        return merged

    def _write(self, slot: Slot | None, mask: int, values: Inputs) -> None:
        assert slot is not None
        if len(values) > 1:  # an item of a tuple, or an array's size
            if values not in self._computed:
                self._computed[values] = self._bundle(values)
            values = (self._computed[values],)
        kept = [(writers & ~mask, old) for writers, old in self._variables.get(slot, ()) if writers & ~mask]
        self._variables[slot] = [*kept, (mask, values)]

    def _bundle(self, values: Sequence[Input]) -> Input:
        parts = _runtime_values(values)
        if not parts and len(set(values)) == 1:
            return values[0]
        producers = tuple(dict.fromkeys(producer for part in parts for producer in part.producers))
        return RuntimeValue(producers[-MAX_MERGED_PRODUCERS:], _load_depth(parts))

    def _start_iteration(self, operation: Operation, mask: int) -> None:
        target = operation.target
        iteration = self._iterations.get(target, 0)
        self._iterations[target] = iteration + 1
        offset = iteration % int(constant("unroll"))
        fully_unrolled = 0 < operation.size <= constant("full_unroll_trips")
        self._skip_test = fully_unrolled or offset > 0
        if target is None:  # a `while` loop
            return
        if fully_unrolled:
            self._write(target, mask, (iteration,))
            return
        if not offset:
            self._end_group()
            self._counters[target] = self._emit("int", 1, (), operation)
            self._counters[target].is_counter = True
        counter = self._counters.setdefault(target, RuntimeValue())
        self._write(target, mask, (simplest({counter: 1}, offset),))

    def _branch(self, operation: Operation, inputs: Inputs, mask: int) -> None:
        if all(isinstance(value, int | str) for value in inputs) or (self._skip_test and operation.name == "for"):
            return
        self._emit("control", 1, inputs, operation)
        if operation.name in ("for", "while"):  # it is not unrolled, so what it changes is no constant
            for move in self._folded:
                self._write(move.target, mask, (self._emit("int", 1, (), move),))
            self._folded.clear()
        if not (self._rewrites.load_ahead and self._skip_test):
            self._end_group()

    def _end_group(self) -> None:
        self._group += 1
        self._loaded.clear()
        self._accesses.clear()

    def _is_in_registers(self, operation: Operation, inputs: Inputs) -> bool:
        """An element of a local array is just another register, so long as every index of that array is a constant."""
        if not isinstance(inputs[0], str):
            self.indexed_by_variable.add(operation.name)
        return self._rewrites.index_by_constants or operation.name not in self._in_memory

    def _address(self, operation: Operation, inputs: Inputs) -> Input:
        """Shared and local arrays have constant strides. In a global one, only the last axis has."""
        is_global = operation.space == "global"
        runtime_strides = len(inputs) - 1 if is_global else 0
        parts = [variable_part(value) for value in inputs]
        base = (operation.name, *inputs[:runtime_strides], *parts[runtime_strides:])
        self._bases[operation] = base, inputs
        if not any(parts) or (operation.space == "local" and self._rewrites.index_by_constants):
            return "a constant address"
        if base not in self._computed:
            new_indices = self._count_new_indices(operation.name, inputs[1:])
            if is_global:
                slots = int(constant("global_address_instructions") + new_indices * constant("instructions_per_index"))
            else:
                slots = 1 + new_indices
            words = POINTER_WORDS if is_global else 1
            self._computed[base] = self._emit("int", slots, _runtime_values(inputs), operation, words)
        return self._computed[base]

    def _count_new_indices(self, array: str, indices: Inputs) -> int:
        """The part of an index that a loop does not change is scaled once, before the loop."""
        known = len(self._scaled_indices)
        for axis, value in enumerate(indices):
            if invariant := frozenset(term for term in _runtime_values([value]) if not term.is_counter):
                self._scaled_indices.add((array, axis, invariant))
        return len(self._scaled_indices) - known

    def _access(self, operation: Operation, inputs: Inputs, mask: int) -> Inputs:
        """Any two global arrays may be one and the same, but each shared or __restrict__ array is its own memory."""
        may_overlap = operation.space == "global" and not operation.is_restricted
        memory = operation.space if may_overlap else (operation.space, operation.name)
        loaded = self._loaded.setdefault(memory, {})
        earlier = self._accesses.setdefault(memory, [])
        base, indices = self._bases.get(operation.operands[0], (None, inputs))
        element = (operation.text if base is None else "", indices, mask)
        is_load = operation.kind is Op.LOAD
        if is_load and element in loaded:
            return loaded[element]
        runs_ahead = is_load and self._rewrites.load_ahead and operation.space == "global"
        depth = _load_depth(_runtime_values(inputs))
        is_chasing = depth > 1  # a gather has to wait for its index, but a chain of them can be broken
        result = self._emit(operation.kind, 1, () if runs_ahead and is_chasing else inputs, operation)
        result.load_depth = depth + 1
        (pending,) = result.producers
        pending.size = operation.size
        pending.base = None if base is None else (base, mask)
        if is_load:
            follows_store = bool(earlier) and earlier[0].kind != "load"
            if follows_store and not runs_ahead:
                pending.after = [earlier[0]]
            earlier.append(pending)
            loaded[element] = (result,)
        else:
            pending.after = earlier
            self._accesses[memory] = [pending]
            loaded.clear()
        return (result,)

    def _compute(self, operation: Operation, inputs: Inputs) -> Input:
        name = operation.name
        simplified = self._by_algebra(operation, inputs) if operation.unit == "int" else None
        if simplified is not None:
            return simplified
        if inputs and all(isinstance(value, int | str) for value in inputs) and operation.kind not in EXCHANGES:
            return str(hash((name, inputs)))  # a constant, whose value does not matter
        key = (operation.kind, name, operation.unit, inputs)
        if key not in self._computed or operation.kind in EXCHANGES:
            self._computed[key] = (
                RuntimeValue() if operation.kind is Op.SETTING else self._arithmetic(operation, inputs)
            )
        return self._computed[key]

    def _by_algebra(self, operation: Operation, inputs: Inputs) -> Input | None:
        name = operation.name
        arity = 3 if name == "range" else 2  # a loop's variable is its count times its step, plus its start
        if len(inputs) != len(operation.operands) or len(inputs) != arity:
            return None
        one, other = inputs[:2]
        if isinstance(one, int) and isinstance(other, int) and name in FOLDED and (other or name not in DIVISIONS):
            folded = FOLDED[name](one, other)
            has_overflowed = abs(one) > 2**INTEGER_BITS  # wrap it, or it would grow without end
            return folded % 2**INTEGER_BITS if has_overflowed else folded
        left, right = as_sum(one), as_sum(other)
        if left is None or right is None:
            return None
        if name in ("+", "-"):
            return added(left, right, 1 if name == "+" else -1)
        if name == "<<" and isinstance(other, int) and 0 <= other < INTEGER_BITS:
            return scaled(left, 1 << other)
        product = self._multiplied(left, right, operation) if name in ("*", "range") else None
        if name == "range" and product is not None:
            steps, start = as_sum(product), as_sum(inputs[2])
            return added(steps, start) if steps and start else None
        return product

    def _multiplied(self, left: LinearSum, right: LinearSum, operation: Operation) -> Input | None:
        if (len(left.terms) + 1) * (len(right.terms) + 1) > MAX_PRODUCT_TERMS:
            return None
        terms = {term: factor * right.constant for term, factor in left.terms}
        for other, by in right.terms:
            terms[other] = terms.get(other, 0) + by * left.constant
            for term, factor in left.terms:
                key = frozenset([term, other, "*"])
                if key not in self._computed:
                    self._computed[key] = self._emit("int", 1, (term, other), operation)
                product = self._computed[key]
                assert isinstance(product, RuntimeValue)
                product.is_counter = term.is_counter or other.is_counter
                terms[product] = terms.get(product, 0) + factor * by
        is_huge = any(abs(factor) > MAX_FACTOR for factor in terms.values())
        return None if is_huge else simplest(terms, left.constant * right.constant)

    def _arithmetic(self, operation: Operation, inputs: Inputs) -> RuntimeValue:
        if operation.kind is Op.ADD_LIKE and operation.name != "length":
            for value in inputs:
                if value in self._products:
                    assert isinstance(value, RuntimeValue)
                    if value.producers[0].kind == operation.unit:
                        fused = self._products[value] + tuple(other for other in inputs if other is not value)
                        return self._emit(operation.unit, 1, fused, replace(operation, kind=Op.FMA_LIKE))
        result = self._emit(*cost(operation, inputs[-1] if inputs else None), inputs, operation)
        if operation.kind is Op.MULTIPLY_LIKE:
            self._products[result] = inputs
        return result

    def _emit(
        self, kind: str, slots: int, inputs: Sequence[Input], operation: Operation, words: int = 0
    ) -> RuntimeValue:
        results = [self._worked_out(value, operation) for value in inputs if not isinstance(value, int | str)]
        producers = tuple([producer for result in results for producer in result.producers])
        depth = _load_depth(results)
        words = words or _result_words(kind, operation, producers, depth)
        self.pending.append(Pending(kind, slots, producers, operation, self._event, self._group, words))
        return RuntimeValue((self.pending[-1],), depth)

    def _worked_out(self, value: RuntimeValue | LinearSum, operation: Operation) -> RuntimeValue:
        if isinstance(value, RuntimeValue):
            return value
        if value not in self._computed:
            terms = [term for term, _ in value.terms]
            adding = Operation(Op.ADD_LIKE, operation.line, "+")
            self._computed[value] = self._emit("int", max(1, len(terms) - 1), terms, adding)
        result = self._computed[value]
        assert isinstance(result, RuntimeValue)
        return result


@lru_cache(maxsize=4096)
def _literal(text: str) -> Inputs:
    return (int(text) if text.removeprefix("-").isdecimal() else text,)


def _runtime_values(inputs: Sequence[Input]) -> list[RuntimeValue]:
    found = []
    for value in inputs:
        if isinstance(value, LinearSum):
            found += [term for term, _ in value.terms]
        elif isinstance(value, RuntimeValue):
            found.append(value)
    return found


def _load_depth(values: Sequence[RuntimeValue]) -> int:
    return max([value.load_depth for value in values], default=0)


def _result_words(kind: str, operation: Operation, producers: Sequence[Pending], load_depth: int) -> int:
    """The registers that an instruction's result takes. A comparison's goes to a predicate register."""
    if kind in ("store", "barrier", "control") or operation.kind is Op.COMPARISON:
        return 0
    is_index = operation.unit == "int" and not load_depth and kind not in ("load", "atomic")
    if is_index:  # C++ would use 32 bits
        return 1
    if operation.size:
        return math.ceil(operation.size / WORD_BYTES)
    return max([1, *(producer.words for producer in producers)])
