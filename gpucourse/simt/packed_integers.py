"""CUDA's intrinsics on the parts of a 32-bit word: SIMD on 2 halves or 4 bytes, dot products, and funnel shifts.

Each is one instruction. Here it works in 64 bits, where nothing overflows, and the caller keeps the low 32.
"""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from gpucourse.simt.ir.types import Value

WORD_BITS = 32
NOT_FOUND = -1  # as 32 bits, 0xFFFFFFFF
Partwise = Callable[..., Value]


class Packing(NamedTuple):
    """How a word is divided."""

    part_count: int
    is_signed: bool

    @property
    def bits(self) -> int:
        return WORD_BITS // self.part_count

    @property
    def mask(self) -> int:
        return (1 << self.bits) - 1

    @property
    def lowest(self) -> int:
        return -(1 << (self.bits - 1)) if self.is_signed else 0

    def wrap(self, number: Value) -> Value:
        return ((number - self.lowest) & self.mask) + self.lowest

    def saturate(self, number: Value) -> Value:
        return np.clip(number, self.lowest, self.lowest + self.mask)

    def split(self, word: Value) -> list[Value]:
        return [self.wrap(word.astype(np.int64) >> (index * self.bits)) for index in range(self.part_count)]

    def apply(self, function: Partwise, *words: Value) -> Value:
        results = map(function, *map(self.split, words))
        return sum((part.astype(np.int64) & self.mask) << (index * self.bits) for index, part in enumerate(results))

    def apply_saturating(self, function: Partwise, *words: Value) -> Value:
        return self.apply(lambda *parts: self.saturate(function(*parts)), *words)

    def apply_as_mask(self, comparison: Partwise, *words: Value) -> Value:
        return self.apply(lambda a, b: np.where(comparison(a, b), self.mask, 0), *words)

    def total(self, function: Partwise, *words: Value) -> Value:
        return sum(map(function, *map(self.split, words)))


class PackedFunction(NamedTuple):
    function: Partwise
    operand_count: int
    c_type: str = "unsigned"  # of the operands and of the result


def _distance(a: Value, b: Value) -> Value:
    return np.abs(a - b)


def _average(a: Value, b: Value) -> Value:
    """A half rounds away from zero."""
    return (a + b + (a + b >= 0)) >> 1


def _simd(count: int) -> Iterator[tuple[str, PackedFunction]]:
    signed, unsigned = Packing(count, is_signed=True), Packing(count, is_signed=False)
    of_one = {
        "abs": partial(signed.apply, np.abs),
        "neg": partial(signed.apply, operator.neg),
        "absss": partial(signed.apply_saturating, np.abs),
        "negss": partial(signed.apply_saturating, operator.neg),
    }
    of_two = {
        "add": partial(unsigned.apply, operator.add),
        "sub": partial(unsigned.apply, operator.sub),
        "haddu": partial(unsigned.apply, lambda a, b: (a + b) >> 1),
    }
    for name in ("eq", "ne"):
        of_two[f"set{name}"] = partial(unsigned.apply, getattr(operator, name))
        of_two[f"cmp{name}"] = partial(unsigned.apply_as_mask, getattr(operator, name))
    for sign, packing in [("s", signed), ("u", unsigned)]:
        of_two |= {
            f"add{sign}s": partial(packing.apply_saturating, operator.add),
            f"sub{sign}s": partial(packing.apply_saturating, operator.sub),
            f"avg{sign}": partial(packing.apply, _average),
            f"max{sign}": partial(packing.apply, np.maximum),
            f"min{sign}": partial(packing.apply, np.minimum),
            f"absdiff{sign}": partial(packing.apply, _distance),
            f"sad{sign}": partial(packing.total, _distance),
        }
        for name in ("lt", "le", "gt", "ge"):
            of_two[f"set{name}{sign}"] = partial(packing.apply, getattr(operator, name))
            of_two[f"cmp{name}{sign}"] = partial(packing.apply_as_mask, getattr(operator, name))
    yield from ((f"v{name}{count}", PackedFunction(function, 1)) for name, function in of_one.items())
    yield from ((f"v{name}{count}", PackedFunction(function, 2)) for name, function in of_two.items())


def _best_of_three(best: Partwise, a: Value, b: Value, c: Value) -> Value:
    return best(best(a, b), c)


def _best_of_sum(best: Partwise, packing: Packing, a: Value, b: Value, c: Value) -> Value:
    return best(packing.wrap(a + b), c)


def _relu(function: Partwise, *parts: Value) -> Value:
    return np.maximum(function(*parts), 0)


def _dynamic_programming(suffix: str, packing: Packing) -> Iterator[tuple[str, PackedFunction]]:
    """NVIDIA calls these DPX."""
    c_type = "int" if suffix == "s32" else "unsigned"
    for name, best in [("max", np.maximum), ("min", np.minimum)]:
        of_three = {f"{name}3": partial(_best_of_three, best), f"add{name}": partial(_best_of_sum, best, packing)}
        for stem, function in of_three.items():
            yield f"vi{stem}_{suffix}", PackedFunction(partial(packing.apply, function), 3, c_type)
        functions: dict[str, Partwise] = {name: best, **of_three}
        if packing.is_signed:
            for stem, own in functions.items():
                clamped = partial(packing.apply, partial(_relu, own))
                yield f"vi{stem}_{suffix}_relu", PackedFunction(clamped, 3 if stem in of_three else 2, c_type)


def _dot_product(count: int, first_byte: int, a: Value, b: Value, start: Value) -> Value:
    """The `count` parts of `a` times as many bytes of `b`. The operands' type says whether they have signs."""
    is_signed = a.dtype.kind == "i"
    bytes_of_b = Packing(4, is_signed).split(b)[first_byte:]
    return start + sum(map(operator.mul, Packing(count, is_signed).split(a), bytes_of_b))


def _funnel_shift(is_left: bool, clamps: bool, low: Value, high: Value, bits: Value) -> Value:
    both = (high.astype(np.uint64) << WORD_BITS) | low
    bits = np.minimum(bits, WORD_BITS) if clamps else bits % WORD_BITS
    return (both << bits) >> WORD_BITS if is_left else both >> bits


def _nth_set_bit(mask: int, base: int, offset: int) -> int:
    """Counted from the bit `base`, which is included: upwards, or downwards if `offset` is negative."""
    positions = range(base, WORD_BITS) if offset > 0 else range(min(base, WORD_BITS - 1), -1, -1)
    found = [position for position in positions if mask >> position & 1]
    if offset == 0:
        return base if base in found else NOT_FOUND
    return found[abs(offset) - 1] if abs(offset) <= len(found) else NOT_FOUND


def _find_nth_set(mask: Value, base: Value, offset: Value) -> Value:
    return np.vectorize(_nth_set_bit, otypes=[np.int64])(mask, base, offset.astype(np.int32))


# By their names without the two underscores.
PACKED_FUNCTIONS: dict[str, PackedFunction] = {
    **dict(_simd(2)),
    **dict(_simd(4)),
    **dict(_dynamic_programming("s32", Packing(1, is_signed=True))),
    **dict(_dynamic_programming("u32", Packing(1, is_signed=False))),
    **dict(_dynamic_programming("s16x2", Packing(2, is_signed=True))),
    **dict(_dynamic_programming("u16x2", Packing(2, is_signed=False))),
    "dp4a": PackedFunction(partial(_dot_product, 4, 0), 3),
    "dp2a_lo": PackedFunction(partial(_dot_product, 2, 0), 3),
    "dp2a_hi": PackedFunction(partial(_dot_product, 2, 2), 3),
    "funnelshift_l": PackedFunction(partial(_funnel_shift, True, False), 3),
    "funnelshift_lc": PackedFunction(partial(_funnel_shift, True, True), 3),
    "funnelshift_r": PackedFunction(partial(_funnel_shift, False, False), 3),
    "funnelshift_rc": PackedFunction(partial(_funnel_shift, False, True), 3),
    "fns": PackedFunction(_find_nth_set, 3),
}
