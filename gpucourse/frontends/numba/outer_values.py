"""Turn a global, a closure variable or a module's attribute into a constant of the kernel."""

from contextlib import suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from gpucourse.frontends.numba.adapter.names import cuda_path
from gpucourse.frontends.numba.adapter.typing_rules import dtype_of
from gpucourse.frontends.numba.builder import Site
from gpucourse.simt.ir.expressions import Constant, Expression, Pack
from gpucourse.simt.ir.types import Array, Region, Scalar, Static, as_number
from gpucourse.simt.refusals import Refusal

INDICES = ("threadIdx", "blockIdx", "blockDim", "gridDim")


class Computed(int):
    """A constant that arithmetic made. NVIDIA's optimizer knows its value, but numba's typing does not."""


@dataclass(frozen=True)
class CudaName:
    """Something in numba.cuda, by its dotted name. The simulator has no object for most of them."""

    path: str

    def __repr__(self) -> str:
        return f"cuda.{self.path}".rstrip(".")


def static(value: Any) -> Constant:
    return Constant((), Static(value), value)


def lift(site: Site, value: Any) -> Expression:
    if (number := as_number(value)) is not None:
        return Constant(number, Scalar(number.dtype), value)
    if isinstance(value, tuple):
        return Pack([lift(site, item) for item in value], getattr(value, "_fields", ()))
    if isinstance(value, np.ndarray) and (value.dtype.kind in "biufc" or value.dtype.names):
        placement = site.builder.constant_array(site.text, value)
        return Constant(placement.value, Array(value.dtype, value.ndim, Region("constant", frozenset())))
    if (dtype := as_dtype(value)) is not None:
        return static(Scalar(dtype))
    if (path := cuda_path(value)) is not None:
        return static(CudaName(path))
    if value is None or value is ... or isinstance(value, ModuleType | str) or callable(value):
        return static(value)
    if isinstance(value, int):
        raise site.refuse(Refusal.HUGE_INTEGER, name=site.text)
    raise site.refuse(Refusal.FOREIGN_VALUE, type=type(value).__name__)


def element_type(site: Site, dtype: Expression) -> np.dtype[Any]:
    if isinstance(dtype.constant, Scalar):
        return dtype.constant.dtype
    if isinstance(dtype.constant, str):
        with suppress(TypeError):
            if (named := np.dtype(dtype.constant)).kind in "biufc":
                return named
    raise site.refuse(Refusal.NOT_AN_ELEMENT_TYPE, type=dtype.type)


def as_dtype(value: object) -> np.dtype[Any] | None:
    if isinstance(value, np.dtype):
        return value
    if isinstance(value, type) and issubclass(value, np.number | np.bool_):
        return np.dtype(value)
    return dtype_of(value)
