"""The alpha-beta-gamma model: moving s bytes takes alpha + s·beta seconds, and combining them s·gamma more."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gpucourse.collectives.plans import Plan
from gpucourse.collectives.transfers import Step
from gpucourse.hardware.tables import rows
from gpucourse.text.language import tr
from gpucourse.text.spelling import amount, choose, whole_number


@dataclass(frozen=True)
class Link:
    """Seconds for each message (`alpha`), each byte sent (`beta`) and each byte combined (`gamma`).

    >>> Link(alpha=60e-6, beta=1 / 20e9).seconds(2e6)
    0.00016
    """

    alpha: float
    beta: float
    gamma: float = 0.0

    def __post_init__(self) -> None:
        for name in ("alpha", "beta", "gamma"):
            amount(getattr(self, name), name)

    @classmethod
    def named(cls, name: str, rated: bool = False) -> "Link":
        """A link of `table("links")`, for one GPU and one direction.

        It has the bandwidth that a ring was measured to sustain. Where there is no measurement, or if `rated`, it has
        the vendor's figure, of which real traffic reaches about 80%.

        >>> round(1e-9 / Link.named("nvlink-4").beta), round(1e-9 / Link.named("NVLink 4", rated=True).beta)
        (368, 450)
        """
        known = {row["link"]: row for row in rows("links")}
        aliases = {alias: link for link, row in known.items() for alias in [f"{link}.0", *row["aliases"].split()]}
        row = known[choose(name, known, tr("link"), aliases)]
        rate = row["rated_gb_s"] if rated else row["sustained_gb_s"] or row["rated_gb_s"]
        return cls(float(row["step_microseconds"]) / 1e6, 1e-9 / float(rate))

    def seconds(self, sent: float, combined: float = 0.0) -> float:
        return self.alpha + sent * self.beta + combined * self.gamma


# Illustrative, not measured: the constants with which HCCL plans traffic between servers (cann/hcomm@8958adbf).
ILLUSTRATIVE = Link(alpha=60e-6, beta=1 / 20e9)


@dataclass(frozen=True, init=False)
class Cluster:
    """Up to three levels, innermost first: how many of each make one of the next, and the link that joins them.

    Ranks are numbered with the innermost level changing fastest. In the innermost of several levels every pair has a
    link of its own; at any other, a rank has one link.

    >>> Cluster(sizes=(8, 2), links=[ILLUSTRATIVE] * 2).level_between(3, 11)
    1
    """

    sizes: tuple[int, ...]
    links: tuple[Link, ...]

    def __init__(self, sizes: Sequence[int], links: Sequence[Link]) -> None:
        vars(self).update(sizes=checked_sizes(sizes), links=tuple(links) if isinstance(links, Sequence) else ())
        if len(self.links) != len(self.sizes) or not all(isinstance(link, Link) for link in self.links):
            raise ValueError(tr("A cluster of {count} levels needs a list of {count} Links.", count=len(self.sizes)))

    def level_between(self, one: int, other: int) -> int:
        """The level whose links a message between two ranks must use."""
        level = 0
        group_size = self.sizes[0]
        while one // group_size != other // group_size:
            level += 1
            group_size *= self.sizes[level]
        return level


def checked_sizes(sizes: Sequence[int], ranks: int | None = None) -> tuple[int, ...]:
    if not isinstance(sizes, Sequence) or not 1 <= len(sizes) <= 3:
        raise ValueError(
            tr(
                "The sizes of the levels must be one to three whole numbers, such as (8, 4), not {sizes!r}.",
                sizes=sizes,
            )
        )
    sizes = tuple(whole_number(size, tr("The size of a level"), 1) for size in sizes)
    if ranks not in (None, math.prod(sizes)):
        raise ValueError(
            tr(
                "Levels of {sizes} make {total} ranks, and the schedule has {ranks}.",
                sizes=sizes,
                total=math.prod(sizes),
                ranks=ranks,
            )
        )
    return sizes


def as_cluster(schedule: Plan, links: Link | Cluster) -> Cluster:
    if isinstance(links, Link):
        return Cluster(schedule.levels, [links] * len(schedule.levels))
    if not isinstance(links, Cluster):
        raise ValueError(tr("Give one Link, or a Cluster(sizes, links), not a {kind}.", kind=type(links).__name__))
    checked_sizes(links.sizes, schedule.ranks)
    return links


class Port(NamedTuple):
    """What messages queue for: a link between two ranks, or one direction of a rank's only link."""

    level: int
    src: int | None
    dst: int | None


def busy_seconds(
    schedule: Plan, size: float, links: Link | Cluster, steps: Iterable[Step] | None = None
) -> list[list[float]]:
    """For each step and level, the time of its busiest link. A link sends and receives at once."""
    cluster = as_cluster(schedule, links)
    weights = schedule.counts or (1,) * schedule.chunks
    total_weight = schedule.ranks if schedule.kind.before == "sender" else sum(weights)
    unit_bytes = amount(size, tr("The size in bytes")) / (total_weight or 1)
    if steps is None:
        steps = schedule.steps
    return [_step_seconds(step, cluster, weights, unit_bytes) for step in steps]


def _step_seconds(step: Step, cluster: Cluster, weights: Sequence[int], unit_bytes: float) -> list[float]:
    sent: Counter[Port] = Counter()
    combined: Counter[Port] = Counter()
    for src, dst, chunks, reduce in step:
        level = cluster.level_between(src, dst)
        weight = sum(weights[chunk] for chunk in chunks)
        if level == 0 and len(cluster.sizes) > 1:  # every pair has a link of its own
            arrival = Port(level, src, dst)
        else:
            sent[Port(level, src, None)] += weight
            arrival = Port(level, None, dst)
        sent[arrival] += weight
        if reduce:
            combined[arrival] += weight
    seconds = [0.0] * len(cluster.sizes)
    for port, weight in sent.items():
        busy = cluster.links[port.level].seconds(weight * unit_bytes, combined[port] * unit_bytes)
        seconds[port.level] = max(seconds[port.level], busy)
    return seconds
