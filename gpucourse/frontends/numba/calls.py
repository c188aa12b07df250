"""Send each call to whatever compiles it, or say why a kernel cannot make it."""

import inspect
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from gpucourse.frontends.numba.adapter.kernels import python_function
from gpucourse.frontends.numba.adapter.typing_rules import is_jitable
from gpucourse.frontends.numba.array_calls import ARRAY_CALLS
from gpucourse.frontends.numba.builder import Handler, Site
from gpucourse.frontends.numba.builtin_calls import BUILTIN_CALLS, make_named_tuple
from gpucourse.frontends.numba.conversions import cast
from gpucourse.frontends.numba.functions import bind, call_closure, call_device_function
from gpucourse.frontends.numba.kernel_api_calls import CUDA_CALLS
from gpucourse.frontends.numba.libdevice_calls import libdevice_call
from gpucourse.frontends.numba.math_calls import MATH_CALLS
from gpucourse.frontends.numba.outer_values import CudaName
from gpucourse.frontends.numba.ufunc_calls import ufunc_call
from gpucourse.simt.ir.expressions import Expression
from gpucourse.simt.ir.types import Scalar, Static
from gpucourse.simt.refusals import Refusal

ALLOCATORS = [list, dict, set, np.array, np.arange, np.empty, np.full, np.ones, np.zeros, np.empty_like, np.zeros_like]
HANDLERS = BUILTIN_CALLS | MATH_CALLS | ARRAY_CALLS


def handler_for(site: Site, callee: Expression) -> Handler:
    """Find the handler before the arguments are compiled, so that `np.array([1, 2])` gets the right advice."""
    if not isinstance(callee.type, Static):
        raise site.refuse(Refusal.CALLS_A_NUMBER if isinstance(callee.type, Scalar) else Refusal.CALLS_AN_ARRAY)
    function = callee.type.value
    if isinstance(function, Scalar):
        return lambda site, value: cast(site, value, function)
    if isinstance(function, CudaName):
        site.builder.cuda_names.add(function.path)
        if function.path.startswith("libdevice."):
            return partial(libdevice_call, function.path.removeprefix("libdevice."))
        if function.path not in CUDA_CALLS:
            raise site.refuse(Refusal.CALLS_A_GROUP, name=function)
        return CUDA_CALLS[function.path]
    if device_function := python_function(function):
        return partial(call_device_function, function, device_function)
    if function in HANDLERS:
        return HANDLERS[function]
    if isinstance(function, np.ufunc) and not function.signature:
        return partial(ufunc_call, function)
    if isinstance(function, type) and issubclass(function, tuple) and hasattr(function, "_fields"):
        return partial(make_named_tuple, function)
    if isinstance(function, FunctionType) and is_jitable(function):
        return partial(call_device_function, function, function)
    raise _refusal(site, function)


def is_compiled_too(handler: Handler) -> bool:
    """Whether it calls a function of the learner's, which can take a value that may be None."""
    return isinstance(handler, partial) and handler.func in (call_device_function, call_closure)


def call(site: Site, handler: Handler, arguments: list[Expression], keywords: dict[str, Expression]) -> Expression:
    bind(site, inspect.signature(handler), site, *arguments, **keywords)
    return handler(site, *arguments, **keywords)


def _refusal(site: Site, function: Any) -> Exception:
    name = getattr(function, "__name__", repr(function))
    if any(function is allocator for allocator in ALLOCATORS):
        return site.refuse(Refusal.ALLOCATES)
    if function in (enumerate, zip, np.ndindex, np.ndenumerate):
        return site.refuse(Refusal.OUTSIDE_A_LOOP, name=name)
    if (getattr(function, "__module__", None) or "").startswith("numpy"):
        return site.refuse(Refusal.NUMPY_FUNCTION, name=name)
    return site.refuse(Refusal.PLAIN_FUNCTION if isinstance(function, FunctionType) else Refusal.UNSUPPORTED, name=name)
