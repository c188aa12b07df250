"""Fold constants, reuse a result that is already there, fuse multiply-add, and unroll `for` loops."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

from gpucourse.simt.ir.operations import Op, Operand, Operation, Slot
from gpucourse.simt.ir.types import NONE
from gpucourse.simt.samples import Event
from gpucourse.sm.chip import constant
from gpucourse.sm.codegen.costs import EXCHANGES, cost
from gpucourse.sm.codegen.instructions import Input, Liberties, Pending, Result, Sum
from gpucourse.sm.codegen.sums import MAX_TERMS, added, as_sum, scaled, simplest, variable_part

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
ALL_LANES = -1


class Lowering:
    """Give it one warp's events in order. `in_memory` names the local arrays that cannot live in registers."""

    def __init__(self, in_memory: frozenset[str], liberties: Liberties) -> None:
        self.pending: list[Pending] = []
        self.indexed_by_variable: set[str] = set()
        self._in_memory, self._liberties = in_memory, liberties
        self._group = self._event = 0
        self._results: dict[Operation, Inputs] = {}
        self._bases: dict[Operand, tuple[object, Inputs]] = {}
        self._variables: dict[Slot, list[tuple[int, Inputs]]] = {}
        self._computed: dict[object, Input] = {}
        self._products: dict[Input, Inputs] = {}
        self._elements: dict[int, Slot] = {}
        self._trips: dict[Slot | None, int] = {}
        self._counters: dict[Slot | None, Result] = {}
        self._axes: set[object] = set()
        self._loaded: dict[object, dict[object, Inputs]] = {}  # by memory, then by element
        self._accesses: dict[object, list[Pending]] = {}  # by memory: its last store, and the loads since
        self._folded: list[Operation] = []  # assignments in this loop whose values were worked out
        self._skip_test = False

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
                self._trips[operation.target] = 0
                self._folded.clear()
            case Op.ITERATION:
                self._start_trip(operation, mask)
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
        values = (value for writes in self._variables.values() for _, values in writes for value in values)
        return {producer for value in values if isinstance(value, Result) for producer in value.producers}

    def _read(self, operand: Operand, mask: int) -> Inputs:
        if isinstance(operand, str):
            return _literal(operand)
        if isinstance(operand, Operation):
            return self._results.get(operand, ())  # empty if no lane of this warp took that side of a choice
        writes = self._variables.get(operand) or self._variables.setdefault(operand, [(ALL_LANES, (Result(),))])
        found = [values for writers, values in writes if writers & mask]
        if len(found) == 1:
            return found[0]
        # After a branch, different lanes hold the results of different instructions, all in one register.
        merged = (self._bundle([value for values in found for value in values]),)
        self._write(operand, mask, merged)
        return merged

    def _write(self, slot: Slot | None, mask: int, values: Inputs) -> None:
        assert slot is not None
        if len(values) > 1:  # an item of a tuple, or an array's size
            values = (self._computed.get(values) or self._computed.setdefault(values, self._bundle(values)),)
        kept = [(writers & ~mask, old) for writers, old in self._variables.get(slot, ()) if writers & ~mask]
        self._variables[slot] = [*kept, (mask, values)]

    def _bundle(self, values: Sequence[Input]) -> Input:
        parts = [term for value in values for term in _results_in(value)]
        if not parts and len(set(values)) == 1:
            return values[0]
        producers = tuple(dict.fromkeys(producer for part in parts for producer in part.producers))
        return Result(producers[-4:], max([0, *(part.loads_behind for part in parts)]))

    def _start_trip(self, operation: Operation, mask: int) -> None:
        target = operation.target
        trip = self._trips.get(target, 0)
        self._trips[target] = trip + 1
        offset = trip % int(constant("unroll"))
        fully_unrolled = 0 < operation.size <= constant("full_unroll_trips")
        self._skip_test = fully_unrolled or offset > 0
        if target is None:  # a `while` loop
            return
        if fully_unrolled:
            self._write(target, mask, (trip,))
            return
        if not offset:
            self._end_group()
            self._counters[target] = self._emit("int", 1, (), operation)
            self._counters[target].is_counter = True
        counter = self._counters.setdefault(target, Result())
        self._write(target, mask, (simplest({counter: 1}, offset),))

    def _branch(self, operation: Operation, inputs: Inputs, mask: int) -> None:
        if all(isinstance(value, int | str) for value in inputs) or (self._skip_test and operation.name == "for"):
            return
        self._emit("control", 1, inputs, operation)
        if operation.name in ("for", "while"):  # it is not unrolled, so what it changes is no constant
            for move in self._folded:
                self._write(move.target, mask, (self._emit("int", 1, (), move),))
            self._folded.clear()
        if not (self._liberties.load_ahead and self._skip_test):
            self._end_group()

    def _end_group(self) -> None:
        self._group += 1
        self._loaded.clear()
        self._accesses.clear()

    def _is_in_registers(self, operation: Operation, inputs: Inputs) -> bool:
        """An element of a local array is just another register, so long as every index of that array is a constant."""
        if not isinstance(inputs[0], str):
            self.indexed_by_variable.add(operation.name)
        return self._liberties.index_by_constants or operation.name not in self._in_memory

    def _address(self, operation: Operation, inputs: Inputs) -> Input:
        """Shared and local arrays have constant strides. In a global one, only the last axis has."""
        is_global = operation.space == "global"
        whole = len(inputs) - 1 if is_global else 0
        parts = [variable_part(value) for value in inputs]
        base = (operation.name, *inputs[:whole], *parts[whole:])
        self._bases[operation] = base, inputs
        if not any(parts) or (operation.space == "local" and self._liberties.index_by_constants):
            return "a constant address"
        if base not in self._computed:
            terms = [term for value in inputs for term in _results_in(value)]
            slots = int(constant("global_address_instructions")) if is_global else 1
            for axis, value in enumerate(inputs[1:]):  # what a loop does not change is worked out once, before it
                fixed = frozenset(term for term in _results_in(value) if not term.is_counter)
                if fixed and (operation.name, axis, fixed) not in self._axes:
                    self._axes.add((operation.name, axis, fixed))
                    slots += int(constant("instructions_per_index")) if is_global else 1
            self._computed[base] = self._emit("int", slots, terms, operation, words=1 + is_global)
        return self._computed[base]

    def _access(self, operation: Operation, inputs: Inputs, mask: int) -> Inputs:
        """Any two global arrays may be one and the same, but each shared or __restrict__ array is its own memory."""
        may_overlap = operation.space == "global" and not operation.is_restricted
        memory = operation.space if may_overlap else (operation.space, operation.name)
        address = operation.operands[0]
        base, element = self._bases.get(address, (None, inputs))
        loaded, earlier = self._loaded.setdefault(memory, {}), self._accesses.setdefault(memory, [])
        is_load, key = operation.kind is Op.LOAD, (operation.text if base is None else "", element, mask)
        if is_load and key in loaded:
            return loaded[key]
        runs_ahead = is_load and self._liberties.load_ahead and operation.space == "global"
        behind = max([0, *(term.loads_behind for value in inputs for term in _results_in(value))])
        is_chasing = behind > 1  # a gather has to wait for its index, but a chain of them can be broken
        result = self._emit(operation.kind, 1, () if runs_ahead and is_chasing else inputs, operation)
        (pending,) = result.producers
        result.loads_behind, pending.size, pending.base = behind + 1, operation.size, base and (base, mask)
        if is_load:
            pending.after = [access for access in earlier[:1] if access.kind != "load" and not runs_ahead]
            earlier.append(pending)
            loaded[key] = (result,)
        else:
            pending.after, earlier[:] = earlier[:], [pending]
            loaded.clear()
        return (result,)

    def _compute(self, operation: Operation, inputs: Inputs) -> Input:
        name = operation.name
        if operation.unit == "int" and (simple := self._by_algebra(operation, inputs)) is not None:
            return simple
        if inputs and all(isinstance(value, int | str) for value in inputs) and operation.kind not in EXCHANGES:
            return str(hash((name, inputs)))
        key = (operation.kind, name, operation.unit, inputs)
        if key not in self._computed or operation.kind in EXCHANGES:
            self._computed[key] = Result() if operation.kind is Op.SETTING else self._arithmetic(operation, inputs)
        return self._computed[key]

    def _by_algebra(self, operation: Operation, inputs: Inputs) -> Input | None:
        name = operation.name
        if len(inputs) != len(operation.operands) or len(inputs) != 2 + (name == "range"):
            return None
        one, other = inputs[:2]
        if isinstance(one, int) and isinstance(other, int) and name in FOLDED and (other or name in "+-*&^"):
            return FOLDED[name](one, other) % 2**64 if abs(one) > 2**64 else FOLDED[name](one, other)
        left, right = as_sum(one), as_sum(other)
        if left is None or right is None:
            return None
        if name in ("+", "-"):
            return added(left, right, 1 if name == "+" else -1)
        if name == "<<" and isinstance(other, int) and 0 <= other < 64:
            return scaled(left, 1 << other)
        product = self._multiplied(left, right, operation) if name in ("*", "range") else None
        if name == "range" and product is not None:
            steps, start = as_sum(product), as_sum(inputs[2])
            return added(steps, start) if steps and start else None
        return product

    def _multiplied(self, left: Sum, right: Sum, operation: Operation) -> Input | None:
        if (len(left.terms) + 1) * (len(right.terms) + 1) > MAX_TERMS + 2:
            return None
        terms = {term: factor * right.constant for term, factor in left.terms}
        for other, by in right.terms:
            terms[other] = terms.get(other, 0) + by * left.constant
            for term, factor in left.terms:
                if (key := frozenset([term, other, "*"])) not in self._computed:
                    self._computed[key] = self._emit("int", 1, (term, other), operation)
                product = self._computed[key]
                assert isinstance(product, Result)
                product.is_counter = term.is_counter or other.is_counter
                terms[product] = terms.get(product, 0) + factor * by
        is_huge = any(abs(factor) > 2**40 for factor in terms.values())  # a hash, say, and no index
        return None if is_huge else simplest(terms, left.constant * right.constant)

    def _arithmetic(self, operation: Operation, inputs: Inputs) -> Result:
        if operation.kind is Op.ADD_LIKE and operation.name != "length":
            for value in inputs:
                if value in self._products:
                    assert isinstance(value, Result)
                    if value.producers[0].kind == operation.unit:
                        fused = self._products[value] + tuple(other for other in inputs if other is not value)
                        return self._emit(operation.unit, 1, fused, replace(operation, kind=Op.FMA_LIKE))
        result = self._emit(*cost(operation, inputs[-1] if inputs else None), inputs, operation)
        if operation.kind is Op.MULTIPLY_LIKE:
            self._products[result] = inputs
        return result

    def _emit(self, kind: str, slots: int, inputs: Sequence[Input], operation: Operation, words: int = 0) -> Result:
        results = [self._worked_out(value, operation) for value in inputs if not isinstance(value, int | str)]
        producers = tuple([producer for result in results for producer in result.producers])
        behind = max([0, *(result.loads_behind for result in results)])
        if not words and kind not in ("store", "barrier", "control") and operation.kind is not Op.COMPARISON:
            is_index = operation.unit == "int" and not behind and kind not in ("load", "atomic")
            words = 1 if is_index else -(-operation.size // 4) or max([1, *(p.words for p in producers)])
        self.pending.append(Pending(kind, slots, producers, operation, self._event, self._group, words))
        return Result((self.pending[-1],), behind)

    def _worked_out(self, value: Result | Sum, operation: Operation) -> Result:
        if isinstance(value, Result):
            return value
        if value not in self._computed:
            terms = [term for term, _ in value.terms]
            adding = Operation(Op.ADD_LIKE, operation.line, "+")
            self._computed[value] = self._emit("int", max(1, len(terms) - 1), terms, adding)
        result = self._computed[value]
        assert isinstance(result, Result)
        return result


@lru_cache(maxsize=4096)
def _literal(text: str) -> Inputs:
    return (int(text) if text.removeprefix("-").isdecimal() else text,)


def _results_in(value: Input) -> list[Result]:
    if isinstance(value, Sum):
        return [term for term, _ in value.terms]
    return [value] if isinstance(value, Result) else []
