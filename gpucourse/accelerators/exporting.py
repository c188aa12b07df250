"""Turn a NumPy function into a graph, as a framework does: call it once with stand-ins that record each operator."""

import math
from collections.abc import Callable
from itertools import count
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from gpucourse.accelerators.graphs import ELEMENTWISE, OPERATORS, Graph, GraphNode
from gpucourse.accelerators.operands import MAX_VALUES, Array, numbers
from gpucourse.text.language import joined, tr

MAX_NODES = 40
OPERATOR_OF = {function: name for name, function in OPERATORS.items()}


def export(model: Callable[..., Any], /, **inputs: object) -> Graph:
    """The graph of `model(**inputs)`, with one kernel for each operator.

    The model may use up to 40 operators, on tensors of up to 4,194,304 values, and returns one tensor. It may use
    `@ + - * / **`, .T, .sum, .max, .mean, and NumPy's maximum, minimum, abs, exp, log, sqrt and tanh.

    >>> graph = export(lambda x, w: np.maximum(x @ w, 0), x=[[1, -2]], w=[[3, 4], [5, 1]])
    >>> graph
    kernel 1: t1 = MatMul(x, w)
    kernel 2: t2 = Max(t1, 0)
    >>> graph.run().result.tolist()
    [[0, 2]]
    """
    if not callable(model) or not inputs:
        raise TypeError(
            tr("export needs a function, and an array for each of its parameters: export(model, x=x, w=w).")
        )
    recording = Recording({name: numbers(value, name) for name, value in inputs.items()})
    result = model(**{name: Tensor(name, recording) for name in inputs})
    if not isinstance(result, Tensor) or result.recording is not recording or result.name in inputs:
        raise ValueError(tr("The model must return one tensor, which it computes from its parameters."))
    needed = {result.name}
    nodes: list[GraphNode] = []
    for node in reversed(recording.nodes):  # drop whatever the result does not depend on
        if node.output in needed:
            needed.update(node.inputs)
            nodes.insert(0, node)
    arrays = {name: recording.tensors[name] for name in recording.inputs}
    return Graph(arrays, tuple((node,) for node in nodes), result.name)


class Recording:
    def __init__(self, inputs: dict[str, Array]) -> None:
        self.tensors, self.inputs = inputs, list(inputs)
        self.nodes: list[GraphNode] = []

    def add(self, operator: str, *operands: object, **attributes: object) -> "Tensor":
        if len(self.nodes) == MAX_NODES:
            raise ValueError(
                tr("A graph may have at most {most} operators. Export a smaller part of the model.", most=MAX_NODES)
            )
        arguments = tuple(map(self._argument, operands))
        node = GraphNode(self._new_name("t"), operator, arguments, (), tuple(attributes.items()))
        _check_size(node, [self.tensors[name].shape for name in node.inputs])
        self.tensors[node.output] = node.evaluate(self.tensors)
        self.nodes.append(node._replace(shape=self.tensors[node.output].shape))
        return Tensor(node.output, self)

    def _argument(self, operand: Any) -> Any:
        if isinstance(operand, Tensor):
            if operand.recording is not self:
                raise ValueError(tr("The model uses a tensor that is left over from another export."))
            return operand.name
        if isinstance(operand, int | float | np.integer | np.floating):
            return operand
        name = self._new_name("c")  # an array that is not a parameter, such as a global one, becomes a constant
        self.tensors[name] = numbers(operand, tr("A constant"))
        self.inputs.append(name)
        return name

    def _new_name(self, letter: str) -> str:
        names = (f"{letter}{number}" for number in count(1))
        return next(name for name in names if name not in self.tensors)


def _check_size(node: GraphNode, shapes: list[tuple[int, ...]]) -> None:
    """Before the operator runs, since two small tensors can have a huge product."""
    values = 1
    if node.operator in ELEMENTWISE:
        values = math.prod(np.broadcast_shapes(*shapes))
    elif node.operator == "MatMul" and len(shapes) == 2 and min(map(len, shapes)) > 1:
        a, b = shapes
        if a[-1] != b[-2]:
            raise ValueError(tr("{node} cannot multiply the shapes {a} and {b}.", node=node, a=a, b=b))
        values = math.prod(np.broadcast_shapes(a[:-2], b[:-2])) * a[-2] * b[-1]
    if values > MAX_VALUES:
        raise ValueError(
            tr(
                "{node} has {values:,} values, and the model takes at most {most:,}.",
                node=node,
                values=values,
                most=MAX_VALUES,
            )
        )


def _unsupported(operation: str) -> str:
    return _with_choices(tr("The graph has no operator for {operation}.", operation=operation))


def _with_choices(refusal: str) -> str:
    choices = tr(
        "It has @ + - * / **, .T, .sum, .max, .mean, and NumPy's maximum, minimum, abs, exp, log, sqrt and tanh."
    )
    return joined([refusal, choices])


class Tensor(NDArrayOperatorsMixin):
    """Stands in for an array. NumPy hands every `+`, `@` or `np.exp` of it to `__array_ufunc__`."""

    def __init__(self, name: str, recording: Recording) -> None:
        self.name, self.recording, self.shape = name, recording, recording.tensors[name].shape

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> "Tensor":
        if "out" in options:
            raise ValueError(tr("A graph cannot change a tensor in place. Write `a = a + b` instead of `a += b`."))
        name = f"np.{ufunc.__name__}"
        if ufunc not in OPERATOR_OF:
            raise ValueError(_unsupported(name))
        if method != "__call__" or options:
            raise ValueError(_with_choices(tr("The graph has no operator for {name} used in this way.", name=name)))
        return self.recording.add(OPERATOR_OF[ufunc], *operands)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> "Tensor":
        if function not in (np.sum, np.max, np.mean):
            raise ValueError(_unsupported(f"np.{function.__name__}"))
        reduced: Tensor = getattr(Tensor, function.__name__)(*arguments, **options)
        return reduced

    @property
    def T(self) -> "Tensor":
        return self.recording.add("Transpose", self)

    def sum(self, axis: int | None = None, *, keepdims: bool = False) -> "Tensor":
        return self.recording.add("ReduceSum", self, axis=axis, keepdims=keepdims)

    def max(self, axis: int | None = None, *, keepdims: bool = False) -> "Tensor":
        return self.recording.add("ReduceMax", self, axis=axis, keepdims=keepdims)

    def mean(self, axis: int | None = None, *, keepdims: bool = False) -> "Tensor":
        return self.recording.add("ReduceMean", self, axis=axis, keepdims=keepdims)

    def __len__(self) -> int:
        return len(self.recording.tensors[self.name])

    def __bool__(self) -> NoReturn:
        raise ValueError(tr("A graph is the same for all inputs, so the model cannot branch on a tensor's values."))

    def __getitem__(self, index: object) -> NoReturn:
        raise ValueError(_with_choices(tr("The graph has no operator for indexing.")))

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(_unsupported(f".{name}"))
