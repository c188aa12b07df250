"""A model as a graph of operators, grouped into kernels, and what running it moves to and from global memory."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpucourse.accelerators.operands import Array, numbers
from gpucourse.text.language import tr
from gpucourse.text.spelling import commas, counted

# The names are those of ONNX.
ELEMENTWISE: dict[str, np.ufunc] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "Max": np.maximum,
    "Min": np.minimum,
    "Neg": np.negative,
    "Abs": np.absolute,
    "Exp": np.exp,
    "Log": np.log,
    "Sqrt": np.sqrt,
    "Tanh": np.tanh,
}
OPERATORS: dict[str, Callable[..., Any]] = {
    **ELEMENTWISE,
    "MatMul": np.matmul,
    "Transpose": np.transpose,
    "ReduceSum": np.sum,
    "ReduceMax": np.max,
    "ReduceMean": np.mean,
}


class GraphNode(NamedTuple):
    """`output = operator(*arguments)`. An argument is the name of a tensor, or a number."""

    output: str
    operator: str
    arguments: tuple[str | float, ...]
    shape: tuple[int, ...]
    attributes: tuple[tuple[str, Any], ...] = ()

    @property
    def inputs(self) -> list[str]:
        return [argument for argument in self.arguments if isinstance(argument, str)]

    def evaluate(self, tensors: Mapping[str, Array]) -> Array:
        operands = [tensors[argument] if isinstance(argument, str) else argument for argument in self.arguments]
        return np.asarray(OPERATORS[self.operator](*operands, **dict(self.attributes)))

    def __repr__(self) -> str:
        written = [argument if isinstance(argument, str) else f"{argument:g}" for argument in self.arguments]
        return f"{self.output} = {self.operator}({', '.join(written)})"


class Traffic(NamedTuple):
    """The bytes of each tensor that one kernel loaded and stored."""

    loaded: dict[str, int]
    stored: dict[str, int]


@dataclass(frozen=True, repr=False, eq=False)
class GraphRun:
    result: Array
    traffic: list[Traffic]

    @property
    def bytes_moved(self) -> int:
        return sum(sum(loaded.values()) + sum(stored.values()) for loaded, stored in self.traffic)

    def __repr__(self) -> str:
        return tr(
            "{kernels}, {moved:,} bytes moved", kernels=counted(len(self.traffic), "kernel"), moved=self.bytes_moved
        )


@dataclass(frozen=True, repr=False, eq=False)
class Graph:
    """`kernels` run in order, and so do the nodes of each. `output` names the result."""

    inputs: Mapping[str, Array]
    kernels: tuple[tuple[GraphNode, ...], ...]
    output: str

    @property
    def nodes(self) -> list[GraphNode]:
        return [node for kernel in self.kernels for node in kernel]

    def run(self, /, **inputs: object) -> GraphRun:
        """Run on the arrays that the graph was exported with, or on others of the same shapes and types."""
        memory = {**self.inputs, **{name: self._replacement(name, value) for name, value in inputs.items()}}
        traffic = []
        for number, kernel in enumerate(self.kernels):
            on_chip: dict[str, Array] = {}  # it is lost when the kernel ends
            loaded = {}
            for node in kernel:
                for name in node.inputs:
                    if name not in on_chip:
                        on_chip[name] = memory[name]
                        loaded[name] = memory[name].nbytes
                on_chip[node.output] = node.evaluate(on_chip)
            needed = {name for later in self.kernels[number + 1 :] for node in later for name in node.inputs}
            stored = {node.output: on_chip[node.output] for node in kernel if node.output in needed | {self.output}}
            memory |= stored
            traffic.append(Traffic(loaded, {name: tensor.nbytes for name, tensor in stored.items()}))
        return GraphRun(memory[self.output], traffic)

    def _replacement(self, name: str, value: object) -> Array:
        if name not in self.inputs:
            raise ValueError(
                tr("The graph has no input {name!r}. It has: {names}.", name=name, names=commas(self.inputs))
            )
        new, old = numbers(value, name), self.inputs[name]
        if (new.shape, new.dtype) != (old.shape, old.dtype):
            raise ValueError(
                tr(
                    "The graph was exported with {name} as {dtype} of shape {shape}, not {new_dtype} of shape "
                    "{new_shape}. Export it again.",
                    name=name,
                    dtype=old.dtype,
                    shape=old.shape,
                    new_dtype=new.dtype,
                    new_shape=new.shape,
                )
            )
        return new

    def __repr__(self) -> str:
        return "\n".join(
            tr("kernel {number}: {nodes}", number=n, nodes="; ".join(map(repr, kernel)))
            for n, kernel in enumerate(self.kernels, 1)
        )
