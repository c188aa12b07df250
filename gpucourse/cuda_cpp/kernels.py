"""`cpp`: a CUDA C++ kernel that can be launched, traced and checked like one of numba's."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from gpucourse import hardware
from gpucourse.backend import ImportedTooEarly, which_backend
from gpucourse.cuda_cpp import gpu_launches, parameters
from gpucourse.cuda_cpp.c_types import CType
from gpucourse.cuda_cpp.nvrtc import Binary, compile_cpp
from gpucourse.cuda_cpp.parsing import Source, Unit
from gpucourse.cuda_cpp.refusals import CppRefusal
from gpucourse.cuda_cpp.syntax import Node
from gpucourse.cuda_cpp.translation import Translation, parameter_names, translate
from gpucourse.hardware.capabilities import Capability
from gpucourse.language import tr
from gpucourse.simt.arguments import Arguments
from gpucourse.simt.foreign import ForeignKernel
from gpucourse.simt.launch import Launch, parse_launch
from gpucourse.simt.plain_launches import on_the_engine
from gpucourse.simt.program import Program
from gpucourse.simt.refusals import Refusal
from gpucourse.simt.tracing import DEFAULT_GPU
from gpucourse.spelling import commas, counted

MOST_BYTES = 500_000


@lru_cache(maxsize=16)
def parsed(source: Source, architecture: int, chosen: str = "") -> Unit:
    return Unit(source, architecture, chosen)


def architecture_of(capability: Capability) -> int:
    """The value of __CUDA_ARCH__."""
    return 100 * capability[0] + 10 * capability[1]


def cpp(
    source: "str | os.PathLike[str] | CppKernel",
    name: str | None = None,
    *,
    symbols: Mapping[str, Any] | None = None,
    defines: Mapping[str, object] | None = None,
) -> "CppKernel":
    """A kernel from CUDA C++, HIP or MUSA: from its text, a Path, or another kernel of the same source.

    `name` picks one of several, with any template arguments, as in "sgemm<64, 8>". Host code is ignored, so `symbols`
    gives arrays to the __constant__ and __device__ variables that it would have set. `defines` are macros.

    >>> import numpy as np
    >>> from gpucourse import cpp, trace
    >>> halve = cpp("__global__ void halve(int* a) { a[threadIdx.x] /= 2; }")
    >>> a = np.int32([7, -7])
    >>> trace(halve)[1, 2](a).counters.global_load_sectors, a
    (1, array([ 3, -3], dtype=int32))
    """
    macros = tuple(f"{key}={value}" for key, value in (defines or {}).items())
    if isinstance(source, CppKernel):
        own = replace(source.source, defines=source.source.defines + macros)
        kernel = CppKernel(own, name or source.name, {**source.symbols, **(symbols or {})})
    elif isinstance(source, os.PathLike):
        _require_short(Path(source).stat().st_size)
        text = Path(source).read_text(encoding="utf-8-sig", errors="replace")
        kernel = CppKernel(Source(text, str(Path(source).resolve()), defines=macros), name, symbols or {})
    elif isinstance(source, str):
        if re.fullmatch(r"[^\n;{]*\.(cuh?|hip|mu|cpp|h)", source.strip(), re.IGNORECASE):
            raise CppRefusal.LOOKS_LIKE_A_PATH(text=source.strip())
        kernel = CppKernel(Source(source.removeprefix("\ufeff"), defines=macros), name, symbols or {})
    else:
        raise TypeError(tr("cpp needs C++ source as text, or a Path, not {type}.", type=type(source).__name__))
    kernel.declaration()
    return kernel


def _require_short(size: int) -> None:
    if size > MOST_BYTES:
        raise CppRefusal.SOURCE_TOO_LONG(size=size, limit=MOST_BYTES)


def kernels_in(source: Source) -> dict[str, Node]:
    _require_short(len(source.text.encode(errors="replace")))
    unit = parsed(source, architecture_of(hardware.gpu(DEFAULT_GPU).capability))
    unit.require_a_kernel()
    return unit.kernels


def _has_a_gpu() -> bool:
    try:
        return which_backend().name == "gpu"
    except ImportedTooEarly:  # numba's mode does not matter to the engine
        return False


def _parameters_of(kernel: Node) -> dict[str, CType]:
    return {name: node.type for name, node in zip(parameter_names(kernel), kernel.arguments, strict=True)}


class CppKernel(ForeignKernel):
    def __init__(self, source: Source, name: str | None, symbols: Mapping[str, Any]) -> None:
        names = list(kernels_in(source))
        if name is None and len(names) > 1:
            raise CppRefusal.WHICH_KERNEL(names=commas(names), first=names[0])
        self.source, self.name, self.symbols = source, " ".join(str(name or names[0]).split()), dict(symbols)
        self.__name__ = self.name.partition("<")[0].strip()
        if self.__name__ not in names or not re.fullmatch(r"[\w:]+ ?(<[^;{}#]*>)?", self.name):
            raise CppRefusal.NO_SUCH_KERNEL(name=self.name, names=commas(names))
        variables = self.variables()
        for key, value in self.symbols.items():
            if key not in variables:
                raise CppRefusal.UNKNOWN_SYMBOL(name=key)
            kind = variables[key].type
            if not isinstance(value, np.ndarray) and kind.component:
                value = np.array(value, kind.component.dtype)
            self.symbols[key] = parameters.array_for(key, kind, value)
            if value.nbytes > kind.size:
                raise CppRefusal.SYMBOL_SIZE(name=key, size=kind.size, given=value.nbytes)
        self._translations: dict[object, Translation] = {}
        self._loaded: dict[object, gpu_launches.LoadedKernel] = {}

    def __repr__(self) -> str:
        return tr("<CUDA C++ kernel {name}>", name=self.name)

    def __call__(self, *arguments: object) -> None:
        raise Refusal.HALF_A_SIZE()

    def __getitem__(self, configuration: Any) -> Callable[..., None]:
        launch = parse_launch(configuration, hardware.gpu(DEFAULT_GPU))
        return partial(self._on_the_gpu, launch) if _has_a_gpu() else partial(on_the_engine, self, launch)

    def _on_the_gpu(self, launch: Launch, *values: object) -> None:
        context, capability = gpu_launches.current_context()
        unit = self._unit(capability)
        kernel = unit.kernel(self.name)
        named = self._matched(kernel, values)
        scopes = {node.name: scope for scope, node in unit.declarations if node.kind == "VAR_DECL"}
        symbols = {scopes[name] + name: array for name, array in self.symbols.items()}
        if context not in self._loaded:
            binary = compile_cpp(unit, self.name, capability, list(symbols))
            self._loaded[context] = gpu_launches.LoadedKernel(binary, self.name)
        self._loaded[context].run(launch, _parameters_of(kernel), named, symbols)

    def compiled(self, capability: Capability, max_registers: int | None = None) -> Binary:
        return compile_cpp(self._unit(capability), self.name, capability, max_registers=max_registers)

    def _unit(self, capability: Capability) -> Unit:
        plain = parsed(self.source, architecture_of(capability))
        overloads = [
            node
            for _, node in plain.declarations
            if node.name == self.__name__ and node.has("CUDAGLOBAL") and node.body
        ]
        is_plain = (
            self.name in plain.kernels and plain.kernels[self.name].kind == "FUNCTION_DECL" and len(overloads) < 2
        )
        return plain if is_plain else parsed(self.source, architecture_of(capability), self.name)

    def declaration(self, gpu: str | hardware.GPU = DEFAULT_GPU) -> Node:
        return self._unit(hardware.gpu(gpu).capability).kernel(self.name)

    def parameters(self) -> dict[str, CType]:
        return _parameters_of(self.declaration())

    def variables(self) -> dict[str, Node]:
        """Those outside any function."""
        declarations = self._unit(hardware.gpu(DEFAULT_GPU).capability).declarations
        return {node.name: node for _, node in declarations if node.kind == "VAR_DECL"}

    def headers(self) -> tuple[tuple[str, bytes], ...]:
        """The user's own files that it includes, each by name and text."""
        unit = self._unit(hardware.gpu(DEFAULT_GPU).capability)
        names = dict.fromkeys(inclusion.include.name for inclusion in unit.inclusions)
        return tuple((name, unit.bytes_of(name)) for name in names if unit.header_name(name))

    def require_sound(self) -> None:
        """As far as can be told without a template's arguments."""
        unit = parsed(self.source, architecture_of(hardware.gpu(DEFAULT_GPU).capability))
        unit.require_sound(unit.kernels[self.__name__])

    @property
    def parameter_names(self) -> list[str]:
        return parameter_names(self.declaration())

    def _matched(self, kernel: Node, values: tuple[object, ...]) -> dict[str, Any]:
        names = parameter_names(kernel)
        if len(values) != len(names):
            expected = counted(len(names), "argument")
            raise Refusal.ARGUMENT_COUNT(
                name=self.name, expected=expected, parameters=", ".join(names), given=len(values)
            )
        named: dict[str, Any] = {}
        for name, parameter, value in zip(names, kernel.arguments, values, strict=True):
            named |= parameters.matched(name, parameter.type, value)
        return named

    def prepare(self, values: tuple[object, ...], gpu: hardware.GPU) -> tuple[Program, Arguments]:
        kernel = self.declaration(gpu)
        named = self._matched(kernel, values)
        arguments = Arguments(named)
        key = gpu.name, gpu.capability, tuple(value is None for value in named.values())
        if key not in self._translations:
            types = dict(zip(named, arguments.types, strict=True))
            self._translations[key] = translate(self._unit(gpu.capability), kernel, gpu, types, self.symbols)
        program, static_data = self._translations[key]
        for allocation, first in static_data.items():
            given = self.symbols.get(allocation.name)
            if allocation.placement:
                data = first if given is None else np.frombuffer(given.tobytes().ljust(len(first), b"\0"), np.uint8)
                program.constants[allocation.placement.address :][: len(first)] = data
            else:  # a __device__ variable keeps its values from one launch to the next
                named[allocation.name] = first if given is None else given
        return program, Arguments(named) if len(named) > len(arguments.types) else arguments
