"""A network that is small enough to train here. Its ranks share numbers only through our schedules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpucourse.collectives import schedule
from gpucourse.text.language import tr
from gpucourse.text.spelling import amount, whole_number
from gpucourse.training.splits import split_name

Array = NDArray[np.float64]
MAX_RANKS = 64


@dataclass(frozen=True, eq=False, repr=False)
class SmallNetwork:
    """Each expert e computes `tanh(x @ first[e]) @ second[e]`. The loss is half the squared error, per sample.

    A sample goes to the expert whose number is that of the largest of its first inputs. That rule is not learned.

    >>> rng = np.random.default_rng(0)
    >>> network, x, y = SmallNetwork.random(rng), rng.normal(size=(50, 8)), rng.normal(size=(50, 2))
    >>> np.allclose(network.gradient(x, y, ranks=4, split="tensor"), network.gradient(x, y))
    True
    """

    first: Array  # experts, inputs, hidden
    second: Array  # experts, hidden, outputs

    @classmethod
    def random(
        cls, rng: np.random.Generator, inputs: int = 8, hidden: int = 16, outputs: int = 2, experts: int = 4
    ) -> "SmallNetwork":
        for name, size in {"inputs": inputs, "hidden": hidden, "outputs": outputs}.items():
            whole_number(size, name, 1)
        whole_number(experts, "experts", 1, inputs)
        first = rng.normal(size=(experts, inputs, hidden)) / inputs**0.5
        return cls(first, rng.normal(size=(experts, hidden, outputs)) / hidden**0.5)

    @property
    def weights(self) -> Array:
        """All of them as one vector, in the order of a gradient."""
        return _flat(self.first, self.second)

    def loss(self, x: ArrayLike, y: ArrayLike) -> float:
        x, y = self._checked(x, y)
        return float(np.sum((self._forward(x) - y) ** 2) / 2 / len(x))

    def gradient(
        self, x: ArrayLike, y: ArrayLike, *, ranks: int = 1, split: str = "data", algorithm: str | None = None
    ) -> Array:
        """One rank uses no collective. Where the ranks end with a part each, the parts are put side by side."""
        x, y = self._checked(x, y)
        split, ranks = split_name(split), whole_number(ranks, "ranks", 1, MAX_RANKS)
        if ranks == 1:
            return _flat(*self._backward(x, self._forward(x) - y)) / len(x)
        run = {"data": _by_data, "sharded": _by_shards, "tensor": _by_tensors, "expert": _by_experts}[split]
        return run(self, x, y, ranks, algorithm or ("pairwise" if split == "expert" else "ring")) / len(x)

    def trained(
        self,
        x: ArrayLike,
        y: ArrayLike,
        steps: int,
        *,
        rate: float = 0.5,
        ranks: int = 1,
        split: str = "data",
        algorithm: str | None = None,
    ) -> "SmallNetwork":
        """A new network, after so many steps of gradient descent."""
        network, rate = self, amount(rate, "rate")
        for _ in range(whole_number(steps, "steps", 0)):
            gradient = network.gradient(x, y, ranks=ranks, split=split, algorithm=algorithm)
            network = network._with(network.weights - rate * gradient)
        return network

    def __repr__(self) -> str:
        return tr("A network of {n:,} weights", n=self.weights.size)

    def _checked(self, x: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        x, y = np.asarray(x, float), np.asarray(y, float)
        inputs, outputs = self.first.shape[1], self.second.shape[2]
        if x.shape[1:] != (inputs,) or y.shape != (len(x), outputs) or not len(x):
            raise ValueError(
                tr(
                    "x and y need a row for each sample, with {inputs} and {outputs} columns. Their shapes are {x} and {y}.",
                    inputs=inputs,
                    outputs=outputs,
                    x=x.shape,
                    y=y.shape,
                )
            )
        return x, y

    def _with(self, weights: Array) -> "SmallNetwork":
        first, second, _padding = np.split(weights, np.cumsum([self.first.size, self.second.size]))
        return SmallNetwork(first.reshape(self.first.shape), second.reshape(self.second.shape))

    def _experts_of(self, x: Array) -> NDArray[np.intp]:
        return np.asarray(x[:, : len(self.first)].argmax(axis=1))

    def _forward(self, x: Array) -> Array:
        out, chosen = np.zeros((len(x), self.second.shape[2])), self._experts_of(x)
        for expert, (first, second) in enumerate(zip(self.first, self.second, strict=True)):
            out[chosen == expert] = np.tanh(x[chosen == expert] @ first) @ second
        return out

    def _backward(self, x: Array, error: Array) -> tuple[Array, Array]:
        """Sums over the samples, and not means, so that the ranks may have unequal numbers of samples."""
        of_first, of_second, chosen = np.zeros(self.first.shape), np.zeros(self.second.shape), self._experts_of(x)
        for expert, (first, second) in enumerate(zip(self.first, self.second, strict=True)):
            own_x, own_error = x[chosen == expert], error[chosen == expert]
            hidden = np.tanh(own_x @ first)
            of_first[expert] = own_x.T @ (own_error @ second.T * (1 - hidden**2))
            of_second[expert] = hidden.T @ own_error
        return of_first, of_second


def _flat(first: Array, second: Array) -> Array:
    return np.concatenate([first.ravel(), second.ravel()])


def _collective(operator: str, algorithm: str, given: Sequence[Array]) -> list[Array]:
    return [np.asarray(got) for got in schedule(operator, algorithm, len(given)).run([own.ravel() for own in given])]


def _own_gradients(copies: Sequence[SmallNetwork], x: Array, y: Array) -> list[Array]:
    shares = zip(copies, np.array_split(x, len(copies)), np.array_split(y, len(copies)), strict=True)
    return [_flat(*copy._backward(own_x, copy._forward(own_x) - own_y)) for copy, own_x, own_y in shares]


def _by_data(network: SmallNetwork, x: Array, y: Array, ranks: int, algorithm: str) -> Array:
    return _collective("allreduce", algorithm, _own_gradients([network] * ranks, x, y))[0]


def _by_shards(network: SmallNetwork, x: Array, y: Array, ranks: int, algorithm: str) -> Array:
    size = network.weights.size
    padding = (0, -size % ranks)
    shards = np.split(np.pad(network.weights, padding), ranks)
    copies = [network._with(whole) for whole in _collective("allgather", algorithm, shards)]
    gradients = [np.pad(gradient, padding) for gradient in _own_gradients(copies, x, y)]
    return np.concatenate(_collective("reducescatter", algorithm, gradients))[:size]


def _by_tensors(network: SmallNetwork, x: Array, y: Array, ranks: int, algorithm: str) -> Array:
    """Each rank has some of the hidden units, so the ranks' outputs add up to the network's."""
    firsts = np.array_split(network.first, ranks, axis=2)
    seconds = np.array_split(network.second, ranks, axis=1)
    parts = list(map(SmallNetwork, firsts, seconds))
    outputs = _collective("allreduce", algorithm, [part._forward(x) for part in parts])
    found = [part._backward(x, out.reshape(y.shape) - y) for part, out in zip(parts, outputs, strict=True)]
    of_first, of_second = zip(*found, strict=True)
    return _flat(np.concatenate(of_first, axis=2), np.concatenate(of_second, axis=1))


def _by_experts(network: SmallNetwork, x: Array, y: Array, ranks: int, algorithm: str) -> Array:
    """Rank r has the experts r, r + ranks and so on. AlltoAll needs equal parts, so rows of zeros fill them up.
    Such a row has no output and no error, so it adds nothing to a gradient."""
    owners = np.arange(len(network.first)) % ranks
    held = [(owners == rank)[:, None, None] for rank in range(ranks)]
    parts = [replace(network, first=network.first * own, second=network.second * own) for own in held]
    xs, ys = np.array_split(x, ranks), np.array_split(y, ranks)

    def addressed(rows: Array, own_x: Array) -> Array:
        outbox = np.zeros((ranks, len(xs[0]), rows.shape[1]))
        outbox[owners[network._experts_of(own_x)], np.arange(len(rows))] = rows
        return outbox

    def exchanged(outboxes: Sequence[Array]) -> list[Array]:
        return [got.reshape(ranks * len(xs[0]), -1) for got in _collective("alltoall", algorithm, outboxes)]

    arrived = exchanged([addressed(own_x, own_x) for own_x in xs])
    answers = exchanged([part._forward(rows) for part, rows in zip(parts, arrived, strict=True)])
    outputs = [answer.reshape(ranks, len(xs[0]), -1).sum(axis=0) for answer in answers]
    errors = exchanged(
        [addressed(out[: len(own_y)] - own_y, own_x) for out, own_x, own_y in zip(outputs, xs, ys, strict=True)]
    )
    found = [part._backward(rows, error) for part, rows, error in zip(parts, arrived, errors, strict=True)]
    of_first, of_second = zip(*found, strict=True)
    first = [of_first[rank][expert] for expert, rank in enumerate(owners)]
    second = [of_second[rank][expert] for expert, rank in enumerate(owners)]
    return _flat(np.array(first), np.array(second))
