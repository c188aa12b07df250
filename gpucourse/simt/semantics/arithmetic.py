"""Arithmetic on the numbers of many lanes at once, for the opcodes that are more than one of NumPy's functions."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from gpucourse.simt import numerics
from gpucourse.simt.ir.types import Value
from gpucourse.simt.machine.addressing import count_steps

Lanewise = Callable[..., Value]


def truncated_quotient(left: Value, right: Value) -> Value:
    if left.dtype.kind == "u":
        return left // right
    return (left - np.fmod(left, right)) // right


def shift_left(value: Value, bits: Value) -> Value:
    return value << (bits if bits.dtype == value.dtype else bits.astype(value.dtype))


def shift_right(value: Value, bits: Value) -> Value:
    return value >> (bits if bits.dtype == value.dtype else bits.astype(value.dtype))


def absolute(dtype: np.dtype[Any], number: Value) -> Value:
    return np.abs(number).astype(dtype)


def smallest(*numbers: Value) -> Value:
    return reduce(np.fmin, numbers)


def largest(*numbers: Value) -> Value:
    return reduce(np.fmax, numbers)


def select(test: Value, if_true: Value, if_false: Value) -> Value:
    chosen: Value = np.where(test, if_true, if_false)
    return chosen[()]


def plain_conversion(dtype: np.dtype[Any]) -> Lanewise:
    """A type of NumPy's own converts both arrays and numbers, and is the quickest way."""
    if dtype.kind in "iubf":
        convert: Lanewise = dtype.type
        return convert
    return lambda value: value.astype(dtype)


def float_to_integer(dtype: np.dtype[Any], value: Value) -> Value:
    return numerics.truncate(value, dtype)


def reinterpret(dtype: np.dtype[Any], number: Value) -> Value:
    return number.view(dtype)


def make_complex(dtype: np.dtype[Any], real: Value, imaginary: Value) -> Value:
    result = np.empty(np.broadcast(real, imaginary).shape, dtype)
    result.real, result.imag = real, imaginary
    return result[()]


def unsigned_range_length(start: Value, stop: Value, step: Value) -> Value:
    """A start that looks negative is huge, and so is past its bound."""
    return select(start >= 0, count_steps(start, stop, step), np.int64(0))


def range_item(k: Value, step: Value, start: Value) -> Value:
    return start + k * step


def grid_position(block: Value, block_size: Value, thread: Value) -> Value:
    return block * np.int64(block_size) + thread


def grid_extent(blocks: Value, block_size: Value) -> Value:
    return blocks * np.int64(block_size)
