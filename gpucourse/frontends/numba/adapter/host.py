"""The host's part of numba.cuda, where the simulator lacks it. With no GPU everything happens at once, in order."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from gpucourse.text.language import tr


@contextmanager
def _nothing(*arguments: object, **options: object) -> Iterator[None]:
    yield


class MappedArray(np.ndarray[Any, Any]):
    """Memory that both the host and the device reach. It has NumPy's methods, and a device array's."""

    def copy_to_host(self, ary: Any = None, stream: object = 0) -> Any:
        if ary is None:
            return np.array(self)
        ary[...] = self
        return ary

    def copy_to_device(self, ary: Any, stream: object = 0) -> None:
        self[...] = ary


def add_host_names(cuda: ModuleType, device_attributes: Mapping[str, object]) -> None:
    def managed_array(shape: Any, dtype: Any = np.float64, strides: Any = None, order: Any = "C", **_: object) -> Any:
        return np.zeros(shape, dtype, order).view(MappedArray)

    @contextmanager
    def mapped(*arrays: object, **_: object) -> Iterator[object]:
        yield arrays[0] if len(arrays) == 1 else list(arrays)

    def is_cuda_array(value: object) -> bool:
        return hasattr(value, "_ary") or isinstance(value, MappedArray)

    def as_cuda_array(value: object, sync: bool = True) -> object:
        if not is_cuda_array(value):
            raise TypeError(tr("A {type} is no device array. Copy it with cuda.to_device.", type=type(value).__name__))
        return value

    device = SimpleNamespace(id=0, reset=lambda: None, **device_attributes)
    streams = ["default_stream", "legacy_default_stream", "per_thread_default_stream", "external_stream"]
    names = {
        **dict.fromkeys(streams, lambda pointer=None: cuda.stream()),
        **dict.fromkeys(["profile_start", "profile_stop"], lambda: None),
        "as_cuda_array": as_cuda_array,
        "event_elapsed_time": lambda start, end: start.elapsed_time(end),
        "is_cuda_array": is_cuda_array,
        "is_supported_version": lambda: True,
        "libdevice": import_module("numba.cuda.libdevice"),
        "managed_array": managed_array,
        "mapped": mapped,
        "mapped_array_like": lambda array, **_: np.zeros_like(array).view(MappedArray),
        "profiling": _nothing,
    }
    for name, value in names.items():
        vars(cuda).setdefault(name, value)
    vars(cuda)["mapped_array"] = managed_array
    vars(cuda)["get_current_device"] = lambda: device


def parse_layout(layout: str) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
    """The core axes of a generalized ufunc's inputs and outputs, from such as "(m,n),(n)->(m)"."""
    inputs, outputs = import_module("numba.np.ufunc.sigparse").parse_signature(layout)
    return inputs, outputs


def build_cuda_ufuncs_with(cuda: ModuleType, build: Callable[[Any, list[Any], str | None], object]) -> None:
    """`build` gets the function, its signatures and any layout, for `vectorize` and `guvectorize` with target="cuda"."""

    class UfuncBuilder:
        def __init__(self, function: object, layout: str | None = None, **options: object) -> None:
            self.function = function
            self.layout = layout
            self.signatures: list[object] = []
            self.add = self.signatures.append

        def disable_compile(self) -> None:
            """numba calls this once it has added all the signatures."""

        def build_ufunc(self) -> object:
            return build(self.function, self.signatures, self.layout)

    decorators = import_module("numba.np.ufunc.decorators")
    for kind in (decorators.Vectorize, decorators.GUVectorize):
        del kind.target_registry.ondemand["cuda"]
        kind.target_registry["cuda"] = UfuncBuilder
    for name in ("vectorize", "guvectorize"):
        vars(cuda)[name] = _for_cuda(getattr(decorators, name))


def _for_cuda(decorator: Callable[..., object]) -> Callable[..., object]:
    return lambda *arguments, **options: decorator(*arguments, **{"target": "cuda", **options})
