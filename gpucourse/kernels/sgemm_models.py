"""Estimate and model the kernels of `sgemm.py` at full size. A model is kept, since a lesson comes back to it."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gpucourse.kernels import sgemm
from gpucourse.runtime.cpp_kernels import cpp
from gpucourse.runtime.tracing import trace
from gpucourse.simt import Trace
from gpucourse.simt.garbage import collector_paused
from gpucourse.sm import timeline

__all__ = ["estimate_of", "model_of"]

MAX_KEPT_MODELS = 256


class ProductModel(NamedTuple):
    """The figures of a `Timeline`, without the megabytes that its picture needs."""

    gflops: int
    bound: str
    registers: int
    warps_per_sm: int
    spills: bool
    utilization: Mapping[str, float]


@lru_cache(maxsize=1)  # for `model_of`, if that comes next
def estimate_of(kernel: object, card: str, size: int) -> Trace:
    """Of a product of two square matrices. `kernel` is a numba kernel, or `sgemm.VECTOR_LOADS`.

    >>> estimate_of(sgemm.shared_tiles, "T4", 128).counters.flops == 2 * 128**3
    True
    """
    launch = sgemm.configuration(kernel, size)
    matrices = np.zeros((3, size, size), np.float32)  # the values do not change the cost
    if isinstance(kernel, str):
        return trace(cpp(kernel), card, estimate=True, progress=False)[launch](*matrices, size, size)
    return trace(kernel, card, estimate=True, progress=False)[launch](*matrices)


@lru_cache(maxsize=MAX_KEPT_MODELS)
@collector_paused()
def model_of(kernel: object, card: str, size: int) -> ProductModel:
    """From the `timeline` of that estimate.

    >>> model_of(sgemm.shared_tiles, "T4", 128).warps_per_sm
    32
    """
    model = timeline(estimate_of(kernel, card, size))
    estimate_of.cache_clear()  # so its record is gone before the collector goes on
    gflops = round(2 * size**3 / model.seconds / 1e9)
    return ProductModel(gflops, model.bound, model.registers, model.warps_per_sm, model.spills, model.utilization)
