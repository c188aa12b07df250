"""The forward and backward pass on one GPU, as spans of time. The GPU and each link do one thing at a time."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple


class Activity(NamedTuple):
    """`resource` is "gpu", "link" or "inside". `kind` is a pass, "update", "earlier" or a collective operator."""

    resource: str
    kind: str
    start: float
    end: float


class Work(NamedTuple):
    resource: str
    kind: str
    seconds: float


class Resources:
    """The GPU and its links, with the time at which each is next free."""

    def __init__(self) -> None:
        self.spans: list[Activity] = []
        self.free: dict[str, float] = defaultdict(float)

    def run(self, work: Work, ready: float = 0.0) -> float:
        """Queue the work on its resource, and return when it ends."""
        if not work.seconds:
            return ready
        start = max(ready, self.free[work.resource])
        self.free[work.resource] = start + work.seconds
        self.spans.append(Activity(work.resource, work.kind, start, start + work.seconds))
        return start + work.seconds

    @property
    def end(self) -> float:
        return max(self.free.values(), default=0.0)


@dataclass(frozen=True)
class ShardedPasses:
    """Each layer's weights are gathered while the layer before it computes. All the work is that of one layer."""

    layers: int
    forward: Work
    backward: Work
    gather: Work
    scatter: Work

    def run(self, resources: Resources, is_last: bool) -> None:
        order = [self.forward] * self.layers + [self.backward] * self.layers
        arrived = resources.run(self.gather, resources.end)
        for number, work in enumerate(order, 1):
            done = resources.run(work, arrived)
            if number < len(order):
                arrived = resources.run(self.gather, done - work.seconds)
            if work is self.backward:  # no GPU has room to keep whole gradients for the last micro-batch
                resources.run(self.scatter, done)


@dataclass(frozen=True)
class BucketedPasses:
    """A layer has two halves, and each must wait for an exchange of activations, if the split has one.
    A bucket of gradients leaves as soon as the backward pass has produced it."""

    layers: int
    forward: Work
    backward: Work
    exchange: Work
    backward_exchanges: int
    bucket: Work
    buckets: int

    def run(self, resources: Resources, is_last: bool) -> None:
        halves = 2 * self.layers
        now = resources.end
        sent = 0
        for _ in range(halves):
            now = resources.run(self.exchange, resources.run(self.forward, now))
        for half in range(1, halves + 1):
            now = resources.run(self.backward, now)
            while is_last and (sent + 1) * halves <= half * self.buckets:
                sent += 1
                halves_since_full = half - sent * halves / self.buckets  # a bucket may fill in the middle of a half
                resources.run(self.bucket, now - halves_since_full * self.backward.seconds)
            for _ in range(self.backward_exchanges):
                now = resources.run(self.exchange, now)
