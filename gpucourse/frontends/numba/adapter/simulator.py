"""Make numba's simulator accept the same source as its compiler."""

import inspect
import threading
from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from types import ModuleType
from typing import Any

from gpucourse.text.language import tr

# The simulator has these only inside a running kernel, so `from numba.cuda import grid` would fail.
KERNEL_NAMES = """
    threadIdx blockIdx blockDim gridDim laneid warpsize grid gridsize shared local const atomic cg fp16
    syncthreads syncthreads_count syncthreads_and syncthreads_or syncwarp threadfence threadfence_block threadfence_system
    shfl_sync shfl_up_sync shfl_down_sync shfl_xor_sync all_sync any_sync eq_sync ballot_sync match_any_sync match_all_sync
    activemask lanemask_lt popc brev clz ffs fma cbrt selp nanosleep ldca ldcg ldcs ldlu ldcv stcg stcs stwb stwt
""".split()  # noqa: SIM905


class KernelName:
    """Stands for cuda.<path>, and finds it in the running simulated kernel when it is used."""

    def __init__(self, path: str) -> None:
        self.cuda_path = path

    def _target(self) -> Any:
        target = import_module("numba.cuda.simulator.kernel")._get_kernel_context()
        if target is None:
            raise RuntimeError(tr("cuda.{name} works only inside a kernel.", name=self.cuda_path))
        for name in self.cuda_path.split("."):
            target = getattr(target, name)
        return target

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "py_func":
            raise AttributeError(name)
        return getattr(self._target(), name) if name in ("x", "y", "z") else KernelName(f"{self.cuda_path}.{name}")

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._target()(*arguments, **keywords)


@cache
def _kernel_thread_class() -> type:
    thread_class: type = import_module("numba.cuda.simulator.kernel").BlockThread
    return thread_class


def is_in_a_kernel() -> bool:
    """Whether the caller is one of the threads of a simulated kernel."""
    return isinstance(threading.current_thread(), _kernel_thread_class())


def adapt(cuda: ModuleType) -> None:
    for name in KERNEL_NAMES:
        vars(cuda)[name] = vars(cuda).get(name) or KernelName(name)
    vars(cuda)["jit"] = _keeping_signatures(cuda.jit)
    import_module("numba.cuda.simulator.kernelapi").FakeCUDAModule.__getattr__ = _lacking


def send_launches_to(configure: Callable[[object, Any], Callable[..., None]]) -> None:
    module = import_module("numba.cuda.simulator.kernel")
    kernel_class = module.FakeCUDAKernel
    original_call = kernel_class.__call__
    original_forall = kernel_class.forall

    def call(kernel: Any, *arguments: object, **keywords: object) -> object:
        """A kernel may call any @cuda.jit function, with or without device=True."""
        if is_in_a_kernel():
            with module.swapped_cuda_module(kernel.fn, module._get_kernel_context()):
                return kernel.fn(*arguments, **keywords)
        if kernel.grid_dim is None and not kernel._device:
            name = kernel.__name__
            raise ValueError(
                tr("The launch configuration was not specified. Write {name}[blocks, threads](...).", name=name)
            )
        return original_call(kernel, *arguments, **keywords)

    def configured(kernel: Any, configuration: object) -> Callable[..., None]:
        if is_in_a_kernel():  # it would wait for ever for the launch that it is part of
            raise RuntimeError(tr("A kernel cannot launch another kernel. Launch both from the host."))
        return configure(kernel, configuration)

    def forall(kernel: Any, ntasks: int, *arguments: object, **keywords: object) -> object:
        if not ntasks:
            return lambda *_: None  # a grid of no blocks would be refused
        return original_forall(kernel, ntasks, *arguments, **keywords)

    kernel_class.__call__ = call
    kernel_class.__getitem__ = configured
    kernel_class.forall = forall


def _lacking(_: object, name: str) -> Any:
    """Called for a name that the `cuda` of a simulated kernel does not have."""
    if not is_in_a_kernel():  # during a launch, the host's other threads see this `cuda` too
        return getattr(import_module("numba.cuda"), name)
    if name in KERNEL_NAMES:
        raise AttributeError(
            tr("numba's simulator has no cuda.{name}. Use trace(kernel)[blocks, threads](arguments).", name=name)
        )
    raise AttributeError(tr("cuda.{name} does not exist. Check its spelling and its capitals.", name=name))


def _keeping_signatures(jit: Callable[..., Any]) -> Callable[..., Any]:
    """The simulator drops a signature, which the engine needs, and rejects options such as `max_registers`."""
    known = set(inspect.signature(jit).parameters)

    @wraps(jit)
    def adapted(func_or_sig: Any = None, *arguments: Any, **options: Any) -> Any:
        if unknown := set(options) - known - {"lineinfo", "max_registers", "launch_bounds", "lto", "forceinline"}:
            raise TypeError(tr("cuda.jit has no option {name!r}.", name=min(unknown)))
        made = jit(func_or_sig, *arguments, **{name: value for name, value in options.items() if name in known})
        if hasattr(made, "py_func"):
            made.targetoptions = options
            return made

        def decorate(function: Callable[..., Any]) -> Any:
            kernel = made(function)
            kernel.targetoptions = options
            if isinstance(func_or_sig, list):
                kernel.declared_signatures = func_or_sig
            else:
                kernel.declared_signatures = [func_or_sig] if func_or_sig else []
            return kernel

        return decorate

    return adapted
