"""Fold constants, reuse a result that is already there, fuse multiply-add, and pair the halves of a `half2`."""

import operator
from collections.abc import Callable
from dataclasses import replace

from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.memory.costs import WORD_BYTES
from gpucourse.sm.codegen.costs import EXCHANGES, Cost, Piece, cost
from gpucourse.sm.codegen.emitter import Emitter, bundle, runtime_values
from gpucourse.sm.codegen.instructions import Input, Inputs, LinearSum, RuntimeValue
from gpucourse.sm.codegen.linear_sums import MAX_TERMS, added, as_sum, scaled, simplest

FOLDED: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "/": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "^": operator.xor,
    "|": operator.or_,
}
DIVISIONS = ("//", "/", "%")
SIGN_CHANGES = {"neg", "abs", "fabs", "fabsf"}  # of a float: the instruction that uses it does these for nothing
LOGIC = {"select", "&", "|", "not"}  # of tests: a comparison takes an earlier one's predicate as an operand
INTEGER_BITS = 64
WIDE_WORDS = 2
MAX_FACTOR = 2**40  # a product with a larger one is a hash, say, and no index
MAX_PRODUCT_TERMS = MAX_TERMS + 2  # counting the constant parts, which are mostly 0


class ArithmeticLowering:
    def __init__(self, emitter: Emitter) -> None:
        self._emit = emitter.emit
        self._computed: dict[object, Input] = {}  # by expression, so that a common one is computed once
        self._products: dict[Input, Inputs] = {}  # the factors of each, for an addition to fuse with
        self._costs: dict[Operation, Cost] = {}  # of those whose cost does not depend on their operands
        self._dividends: dict[Input, set[Input]] = {}  # by divisor
        self._fused: dict[Operation, Operation] = {}  # for an addition, the multiply-add

    def compute(self, operation: Operation, inputs: Inputs) -> Input:
        name = operation.name
        simplified = self._by_algebra(operation, inputs) if operation.unit == "int" else None
        if simplified is not None:
            return simplified
        if operation.kind in EXCHANGES:
            return self._instructions(operation, inputs)
        if inputs and all(isinstance(value, int | str) for value in inputs):
            return f"constant {hash((name, inputs))}"  # whose value does not matter
        key = (operation.kind, name, operation.unit, inputs)
        if key not in self._computed:
            is_free = operation.kind is Op.SETTING or _is_a_modifier(operation, inputs)
            self._computed[key] = (
                bundle([RuntimeValue(), *inputs]) if is_free else self._instructions(operation, inputs)
            )
        return self._computed[key]

    def pair(self, low: Input, high: Input) -> None:
        """One instruction works out both halves of a `half2`. It is the later of the two, with the operands of both."""
        if not (isinstance(low, RuntimeValue) and isinstance(high, RuntimeValue)):
            return
        if len(low.producers) == len(high.producers) == 1 and low.producers != high.producers:
            (first,), (second,) = low.producers, high.producers
            if first.kind == second.kind and first.event < second.event:
                second.producers += first.producers
                second.is_paired = True
                low.producers = high.producers

    def _by_algebra(self, operation: Operation, inputs: Inputs) -> Input | None:
        name = operation.name
        arity = 3 if name in ("range", "length") else 2  # a loop's variable is its count times its step, plus its start
        if len(inputs) != len(operation.operands) or len(inputs) != arity:
            return None
        one, other = inputs[:2]
        if isinstance(one, int) and isinstance(other, int) and name in FOLDED and (other or name not in DIVISIONS):
            folded = FOLDED[name](one, other)
            has_overflowed = abs(one) > 2**INTEGER_BITS  # wrap it, or it would grow without end
            return folded % 2**INTEGER_BITS if has_overflowed else folded
        is_shift = name in ("<<", ">>") and isinstance(other, int) and 0 <= other < INTEGER_BITS
        if is_shift and name == ">>" and isinstance(one, int) and isinstance(other, int):
            return one >> other
        left, right = as_sum(one), as_sum(other)
        if left is None or right is None:
            return None
        if name in ("+", "-"):
            return added(left, right, 1 if name == "+" else -1)
        if name == "length":
            distance, step = added(right, left, -1), inputs[2]
            return (
                max(0, -(-distance // step)) if isinstance(distance, int) and isinstance(step, int) and step else None
            )
        if is_shift and name == "<<":
            return scaled(left, 1 << right.constant)
        product = self._multiplied(left, right, operation) if name in ("*", "range") else None
        if name == "range" and product is not None:
            steps, start = as_sum(product), as_sum(inputs[2])
            return added(steps, start) if steps and start else None
        return product

    def _multiplied(self, left: LinearSum, right: LinearSum, operation: Operation) -> Input | None:
        if (len(left.terms) + 1) * (len(right.terms) + 1) > MAX_PRODUCT_TERMS:
            return None
        terms = {term: factor * right.constant for term, factor in left.terms}
        for other, by in right.oldest_first():
            terms[other] = terms.get(other, 0) + by * left.constant
            for term, factor in left.oldest_first():
                key = frozenset([term, other, "*"])
                if key not in self._computed:
                    self._computed[key] = self._emit("imad", 1, (term, other), operation)
                product = self._computed[key]
                assert isinstance(product, RuntimeValue)
                product.is_counter = term.is_counter or other.is_counter
                terms[product] = terms.get(product, 0) + factor * by
        is_huge = any(abs(factor) > MAX_FACTOR for factor in terms.values())
        return None if is_huge else simplest(terms, left.constant * right.constant)

    def _instructions(self, operation: Operation, inputs: Inputs) -> RuntimeValue:
        if operation.kind is Op.ADD_LIKE and operation.name != "length":
            operation, inputs = self._with_its_product(operation, inputs)
        is_wide = self._is_wide(operation, inputs)
        words = WIDE_WORDS if is_wide and operation.size > WORD_BYTES else 0
        operands = inputs
        for kind, slots in self._cost(operation, inputs, is_wide):
            result = self._emit(kind, slots, operands, operation, words)
            operands = (result, *inputs) if kind == "control" else (result,)
        if operation.kind is Op.MULTIPLY_LIKE:
            self._products[result] = inputs
        return result

    def _is_wide(self, operation: Operation, inputs: Inputs) -> bool:
        return "int64" in "".join(operation.dtypes) and _needs_64_bits(inputs)

    def _with_its_product(self, addition: Operation, inputs: Inputs) -> tuple[Operation, Inputs]:
        for value in inputs:
            if value in self._products:
                assert isinstance(value, RuntimeValue)
                if value.producers[0].operation.unit == addition.unit:
                    if addition not in self._fused:
                        self._fused[addition] = replace(addition, kind=Op.FMA_LIKE, name="fma")
                    addends = tuple([other for other in inputs if other is not value])
                    return self._fused[addition], self._products[value] + addends
        return addition, inputs

    def _cost(self, operation: Operation, inputs: Inputs, is_wide: bool) -> Cost:
        if operation.kind in (Op.DIVIDE_LIKE, Op.FAST_MATH, Op.POWER) and len(inputs) > 1:
            dividend, divisor = inputs[0], inputs[-1]
            earlier = self._dividends.setdefault(divisor, set())
            found = cost(operation, divisor, is_wide, is_again=bool(earlier))
            if operation.unit == "int" and dividend in earlier and len(found) > 1:  # a quotient gives the remainder
                found = (Piece("imad", 1),)
            if operation.name in DIVISIONS:
                earlier.add(dividend)
            return found
        if is_wide:
            return cost(operation, is_wide=True)
        if operation not in self._costs:
            self._costs[operation] = cost(operation)
        return self._costs[operation]


def _is_a_modifier(operation: Operation, inputs: Inputs) -> bool:
    if operation.unit != "int":
        return operation.name in SIGN_CHANGES
    if operation.name not in LOGIC:
        return False
    values = runtime_values(inputs)
    is_a_test = all(own.producers and not any(producer.words for producer in own.producers) for own in values)
    return is_a_test and all(value in ("True", "False") for value in inputs if isinstance(value, int | str))


def _needs_64_bits(inputs: Inputs) -> bool:
    """Numbers that were loaded with 64 bits do, and so do large constants. An index is taken to fit in 32."""
    for value in inputs:
        if isinstance(value, int) and abs(value) >= 2**32:
            return True
        if isinstance(value, RuntimeValue):
            for producer in value.producers:
                if producer.words == WIDE_WORDS and producer.operation.unit == "int":
                    return True
    return False
