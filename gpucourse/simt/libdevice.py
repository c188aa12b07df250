"""The functions of NVIDIA's libdevice, which both numba and CUDA C++ call, for arrays of numbers.

They are worked out in double precision or exactly, and rounded once. So they are at least as accurate as a GPU's,
whose `fast_` functions in particular are off by a few units in the last place.
"""

import math
import operator
import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from importlib import import_module
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from gpucourse.simt import numerics
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.ir.types import Value
from gpucourse.simt.numerics import one_by_one
from gpucourse.simt.packed_integers import PACKED_FUNCTIONS

Lanewise = Callable[..., Value]


class LibraryFunction(NamedTuple):
    function: Lanewise
    kind: Op
    flops: int


def _precisely(name: str, at_fault: float = math.nan) -> Lanewise:
    """For functions that neither NumPy nor `math` has."""

    def function(*numbers: float) -> float:
        result = getattr(import_module("mpmath"), name)(*numbers)
        return float(result.real) if result.imag == 0 else math.nan

    return one_by_one(function, lambda *numbers: at_fault)


def _quantile(p: float) -> float:
    if 0 < p < 1:
        return NormalDist().inv_cdf(p)
    return {0.0: -math.inf, 1.0: math.inf}.get(p, math.nan)


def _erfcx(x: float) -> float:
    mpmath = import_module("mpmath")
    return float(mpmath.exp(mpmath.mpf(x) ** 2) * mpmath.erfc(x)) if x < 1e8 else 1 / (x * math.sqrt(math.pi))


def _sinpi(x: Value) -> Value:
    nearest = np.rint(x)
    return np.sin(np.pi * (x - nearest)) * (1 - 2 * (nearest % 2))


def _cospi(x: Value) -> Value:
    return _sinpi(0.5 - np.abs(np.fmod(x, 2)))


def _round_away(x: Value) -> Value:
    whole = np.trunc(x)
    return np.copysign(np.abs(whole) + (np.abs(x - whole) >= 0.5), x)


def _logb(x: Value) -> Value:
    return np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, np.log(np.abs(x)))


def _remquo(x: Value, y: Value) -> Value:
    rest = _remainder(x, y)
    return rest, np.fmod(np.rint((x - rest) / y), 8)


_erfc = np.vectorize(math.erfc, otypes=[np.float64])
_remainder = one_by_one(math.remainder, lambda x, y: math.nan)
_normal_quantile = one_by_one(_quantile, lambda p: math.nan)
_INVERSES = {
    name: getattr(np, f"arc{name[1:]}") for name in ["acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh"]
}
_SAME = ["cos", "cosh", "sin", "sinh", "tan", "tanh", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt"]
# The float32 function has an `f` at the end of its name.
IN_DOUBLE: dict[str, Lanewise] = {
    **_INVERSES,
    **{name: getattr(np, name) for name in [*_SAME, "hypot"]},
    **{f"{kind}{order}": partial(_precisely(f"bessel{kind}"), order) for kind in "jy" for order in (0, 1)},
    "jn": _precisely("besselj"),
    "yn": _precisely("bessely"),
    "erf": np.vectorize(math.erf, otypes=[np.float64]),
    "erfc": _erfc,
    "erfinv": _precisely("erfinv"),
    "erfcinv": lambda x: -_normal_quantile(x / 2) / math.sqrt(2),
    "erfcx": one_by_one(_erfcx, lambda x: math.nan),
    "normcdf": lambda x: _erfc(-x / math.sqrt(2)) / 2,
    "normcdfinv": _normal_quantile,
    "tgamma": one_by_one(math.gamma, lambda x: math.nan if x <= -1 else math.copysign(math.inf, x)),
    "lgamma": one_by_one(math.lgamma, lambda x: math.inf),
    "exp10": lambda x: 10.0**x,
    "pow": np.power,
    "powi": np.power,
    "rcbrt": lambda x: 1 / np.cbrt(x),
    "remainder": _remainder,
    "remquo": _remquo,
    "sinpi": _sinpi,
    "cospi": _cospi,
    "sincos": lambda x: (np.sin(x), np.cos(x)),
    "sincospi": lambda x: (_sinpi(x), _cospi(x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "fdivide": np.divide,
}


def of_numpy(names: Sequence[str], kind: Op, flops: int) -> dict[str, LibraryFunction]:
    """Functions that NumPy has under the same names."""
    return {name: LibraryFunction(getattr(np, name), kind, flops) for name in names}


_EXACT: dict[str, LibraryFunction] = {
    **of_numpy(["ceil", "floor", "trunc", "rint", "modf"], Op.CONVERSION, flops=1),
    **of_numpy(["fabs", "copysign", "signbit", "isnan", "isinf"], Op.BITWISE, flops=0),
    **of_numpy(["fmax", "fmin"], Op.SELECTION, flops=0),
    **of_numpy(["frexp", "nextafter"], Op.MATH, flops=0),
    **dict.fromkeys(["nearbyint", "llrint"], LibraryFunction(np.rint, Op.CONVERSION, 1)),
    **dict.fromkeys(["round", "llround"], LibraryFunction(_round_away, Op.CONVERSION, 1)),
    **dict.fromkeys(["isfinite", "finite"], LibraryFunction(np.isfinite, Op.BITWISE, 0)),
    **dict.fromkeys(["ldexp", "scalbn"], LibraryFunction(np.ldexp, Op.MATH, 1)),
    "fdim": LibraryFunction(lambda x, y: np.maximum(x - y, 0), Op.ADD_LIKE, 1),
    "fma": LibraryFunction(numerics.fused_multiply_add, Op.FMA_LIKE, 2),
    "fmod": LibraryFunction(np.fmod, Op.MATH, 1),
    "ilogb": LibraryFunction(lambda x: np.where(np.isnan(x), -np.inf, _logb(x)), Op.MATH, 0),
    "logb": LibraryFunction(_logb, Op.MATH, 0),
    "saturate": LibraryFunction(lambda x: np.fmin(np.fmax(x, 0), 1), Op.SELECTION, 0),
    "sqrt": LibraryFunction(np.sqrt, Op.SQRT_LIKE, 1),
}


def _unsigned(function: Lanewise) -> Lanewise:
    return lambda *values: function(*map(numerics.unsigned, values))


def _widely(function: Lanewise) -> Lanewise:
    return lambda *values: function(*(value.astype(np.int64) for value in values))


def _high_half(x: Value, y: Value) -> Value:
    bits = 8 * x.itemsize
    exact = np.frompyfunc(lambda a, b: ((int(a) * int(b)) >> bits) % 2**bits, 2, 1)(x, y)
    return np.asarray(exact, np.uint64)[()]


def _byte_perm(x: Value, y: Value, selector: Value) -> Value:
    """Each of the selector's four low nibbles picks one of the eight bytes of y and x."""
    both, result = (y << 32) | x, 0
    for position in range(4):
        picked = (selector >> (4 * position)) & 7
        byte = (both >> (8 * picked)) & 0xFF
        result = result | (byte << (8 * position))
    return result


def _low_24_bits(x: Value) -> Value:
    """With their sign."""
    return (x << 8) >> 8


_OF_BITS: dict[str, Lanewise] = {
    **dict.fromkeys(["abs", "llabs"], np.abs),
    **dict.fromkeys(["max", "llmax"], np.maximum),
    **dict.fromkeys(["min", "llmin"], np.minimum),
    **dict.fromkeys(["umax", "ullmax"], _unsigned(np.maximum)),
    **dict.fromkeys(["umin", "ullmin"], _unsigned(np.minimum)),
    **dict.fromkeys(["mulhi", "mul64hi"], _high_half),
    **dict.fromkeys(["umulhi", "umul64hi"], _unsigned(_high_half)),
    **{name + wide: getattr(numerics, name) for name in ["brev", "clz", "ffs", "popc"] for wide in ("", "ll")},
    "byte_perm": _unsigned(_widely(_byte_perm)),
    "hadd": _widely(lambda x, y: (x + y) >> 1),
    "rhadd": _widely(lambda x, y: (x + y + 1) >> 1),
    "uhadd": _unsigned(_widely(lambda x, y: (x + y) >> 1)),
    "urhadd": _unsigned(_widely(lambda x, y: (x + y + 1) >> 1)),
    "sad": _widely(lambda x, y, z: np.abs(x - y) + z),
    "usad": _unsigned(_widely(lambda x, y, z: np.abs(x - y) + z)),
    "mul24": lambda x, y: _low_24_bits(x) * _low_24_bits(y),
    "umul24": lambda x, y: (x & 0xFFFFFF) * (y & 0xFFFFFF),
    "float_as_int": lambda x: x.view(np.int32),
    "int_as_float": lambda x: x.view(np.float32),
    "double_as_longlong": lambda x: x.view(np.int64),
    "longlong_as_double": lambda x: x.view(np.float64),
    "double2hiint": lambda x: x.view(np.int64) >> 32,
    "double2loint": lambda x: x.view(np.int64),
    "hiloint2double": _unsigned(_widely(lambda high, low: ((high << 32) | low).view(np.float64))),
    "float2half_rn": lambda x: x.astype(np.float16).view(np.int16),
    "half2float": lambda x: x.view(np.float16),
}
# For each operation that has rounding modes: its result to nearest, and a number with the sign of (exact - that).
_ROUNDED: dict[str, tuple[Lanewise, Callable[..., Fraction], Op]] = {
    "add": (operator.add, lambda near, x, y: x + y - near, Op.ADD_LIKE),
    "sub": (operator.sub, lambda near, x, y: x - y - near, Op.ADD_LIKE),
    "mul": (operator.mul, lambda near, x, y: x * y - near, Op.MULTIPLY_LIKE),
    "div": (operator.truediv, lambda near, x, y: x / y - near, Op.DIVIDE_LIKE),
    "rcp": (lambda x: 1 / x, lambda near, x: 1 / x - near, Op.DIVIDE_LIKE),
    "sqrt": (np.sqrt, lambda near, x: x - near * near, Op.SQRT_LIKE),
    "rsqrt": (numerics.in_double(IN_DOUBLE["rsqrt"]), lambda near, x: 1 / x - near * near, Op.SQRT_LIKE),
    "ma": (numerics.fused_multiply_add, lambda near, x, y, z: x * y + z - near, Op.FMA_LIKE),
}
_TO_WHOLE = {"n": np.rint, "z": np.trunc, "u": np.ceil, "d": np.floor}
_TYPES = {"float": "f4", "double": "f8", "int": "i4", "uint": "u4", "ll": "i8", "ull": "u8"}


def _directed(nearest: Lanewise, excess: Callable[..., Fraction], mode: str, *values: Value) -> Value:
    """Round to nearest, and then step to the neighbour if that went the wrong way."""
    near = nearest(*values)
    if mode == "n":
        return near

    def sign_of_excess(near: float, *numbers: float) -> float:
        if not all(map(math.isfinite, numbers)) or math.isnan(near):
            return 0
        largest = Fraction(2) ** 5000 * (1 if near > 0 else -1)  # stands for an overflow
        try:
            error = excess(Fraction(near) if math.isfinite(near) else largest, *map(Fraction, numbers))
        except ZeroDivisionError:
            return 0
        return (error > 0) - (error < 0)

    sign = np.asarray(np.frompyfunc(sign_of_excess, 1 + len(values), 1)(near, *values), np.int8)
    wanted = {"u": 1, "d": -1, "z": -np.sign(near)}[mode]
    return np.where((sign == wanted) & (sign != 0), np.nextafter(near, (sign * np.inf).astype(near.dtype)), near)[()]


def _conversion(source: str, target: str, mode: str, value: Value) -> Value:
    value, dtype = value.view(_TYPES[source]), np.dtype(_TYPES[target])
    if dtype.kind != "f":
        return numerics.convert(_TO_WHOLE[mode](value), dtype)
    return _directed(lambda x: x.astype(dtype), lambda near, x: x - near, mode, value)


def _in_float64(function: Lanewise) -> Lanewise:
    return lambda *values: function(*(value.astype(np.float64) for value in values))


def find(name: str) -> LibraryFunction | None:
    """By its name without `__nv_`. Its results have yet to be `typed`."""
    if name in _OF_BITS:
        return LibraryFunction(_OF_BITS[name], Op.BITWISE, 0)
    if name in PACKED_FUNCTIONS:
        return LibraryFunction(PACKED_FUNCTIONS[name].function, Op.BITWISE, 0)
    if found := re.fullmatch(r"(\w+)2(\w+)_r([nzud])", name):  # such as float2int_rz
        source, target, mode = found.groups()
        if source not in _TYPES or target not in _TYPES:
            return None
        return LibraryFunction(partial(_conversion, source, target, mode), Op.CONVERSION, 0)
    if found := re.fullmatch(r"[fd](\w+?)f?_r([nzud])", name):  # such as fadd_ru
        operation, mode = found.groups()
        if operation in _ROUNDED:
            nearest, excess, kind = _ROUNDED[operation]
            return LibraryFunction(partial(_directed, nearest, excess, mode), kind, 2 if kind is Op.FMA_LIKE else 1)
    plain = name.removeprefix("fast_")
    for stem in (plain, plain.removesuffix("f"), plain.removesuffix("d")):
        if stem in IN_DOUBLE:
            is_fast = plain != name or name == "rsqrtf"
            return LibraryFunction(_in_float64(IN_DOUBLE[stem]), Op.FAST_MATH if is_fast else Op.MATH, 1)
        if stem in _EXACT:
            return _EXACT[stem]
    return None


def typed(function: Lanewise, results: tuple[np.dtype[Any], ...]) -> Lanewise:
    """Give each of a function's results its type."""

    def converted(*values: Value) -> Value:
        found = function(*values)
        if len(results) == 1:
            return numerics.convert(np.asarray(found)[()], results[0])
        return tuple(numerics.convert(np.asarray(part)[()], dtype) for part, dtype in zip(found, results, strict=True))

    return converted
