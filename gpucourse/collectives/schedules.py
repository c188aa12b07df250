"""A Schedule: who sends which chunks to whom, step by step."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike, NDArray

from gpucourse.collectives import costs, executor, ring, verifier
from gpucourse.collectives.formulas import WITH_A_FORMULA, documented_seconds
from gpucourse.collectives.operators import OPERATORS, Collective, operator_name
from gpucourse.collectives.plans import Plan
from gpucourse.collectives.transfers import Step, Steps, Transfer
from gpucourse.text.language import later, tr
from gpucourse.text.spelling import amount, counted, whole_number

MAX_RANKS = 1024
SHOWN_STEPS = 12
SHOWN_TRANSFERS = 8
SHOWN_CHUNKS = 16


@dataclass(frozen=True, init=False)
class Schedule(Plan):
    """The vector is cut into `chunks` chunks, one for each rank unless said otherwise. All the transfers of a step
    happen at once, and read what the ranks held before it.

    >>> swap = [Transfer(0, 1, (0,)), Transfer(1, 0, (1,))]
    >>> [part.tolist() for part in Schedule("allgather", 2, [swap]).run([[5], [7]])]
    [[5, 7], [5, 7]]
    """

    def __init__(
        self,
        operator: str,
        ranks: int,
        steps: Iterable[Iterable[Transfer]],
        *,
        algorithm: str = later("custom"),
        root: int = 0,
        counts: Sequence[int] | None = None,
        chunks: int | None = None,
        levels: Sequence[int] | None = None,
    ) -> None:
        operator = operator_name(operator)
        ranks = whole_number(ranks, "ranks", 1, MAX_RANKS)
        kind = OPERATORS[operator]
        if kind.before == "sender" and chunks not in (None, ranks**2):
            raise ValueError(
                tr(
                    "AlltoAll has one chunk for each pair of ranks, so chunks must be {pairs}, not {chunks}.",
                    pairs=ranks**2,
                    chunks=chunks,
                )
            )
        usual = ranks**2 if kind.before == "sender" else ranks
        chunks = usual if chunks in (None, usual) else whole_number(chunks, "chunks", 1, MAX_RANKS)
        if chunks != ranks and "own" in (kind.before, kind.after):
            raise ValueError(
                tr(
                    "{operator} has one chunk for each rank, so chunks must be {ranks}, not {chunks}.",
                    operator=kind.title,
                    ranks=ranks,
                    chunks=chunks,
                )
            )
        vars(self).update(  # the way into a frozen dataclass
            operator=operator,
            ranks=ranks,
            steps=tuple(_checked_step(step, number, ranks, chunks) for number, step in enumerate(steps, 1)),
            algorithm=algorithm,
            root=whole_number(root, "root", 0, ranks - 1),
            counts=_checked_counts(counts, kind, ranks),
            chunks=chunks,
            levels=(ranks,) if levels is None else costs.checked_sizes(levels, ranks),
        )

    def _built_by(self, build: Callable[[], Steps]) -> "Schedule":
        """One of our own algorithms. Its steps need no checking, and may be millions of transfers that nobody asks for."""
        del vars(self)["steps"]
        vars(self)["_build"] = build
        return self

    def __getattr__(self, name: str) -> Any:
        """Build the steps when they are first read."""
        if name != "steps" or "_build" not in vars(self):
            raise AttributeError(f"A Schedule has no attribute {name!r}.")
        steps = tuple(tuple(sorted(map(_with_sorted_chunks, step))) for step in self._build() if step)
        return vars(self).setdefault("steps", steps)

    def run(self, buffers: Sequence[ArrayLike | None], op: str = "sum") -> list[NDArray[Any] | None]:
        """Move real data: one 1-D array for each rank in, and one out. `op` is sum, prod, max or min."""
        return executor.run(self, buffers, op)

    def verify(self) -> None:
        """Raise a ScheduleError if it is wrong. Where one message is certainly the cause, the error names it."""
        verifier.verify(self)

    def cost(self, size: float, links: costs.Link | costs.Cluster = costs.ILLUSTRATIVE) -> float:
        """Modelled seconds for a whole vector of `size` bytes. For AlltoAll that is all that one rank gives."""
        size = amount(size, tr("The size in bytes"))
        if "_build" in vars(self) and self.counts is None:
            if isinstance(links, costs.Link) and self.algorithm in WITH_A_FORMULA:
                return documented_seconds(self.operator, self.algorithm, self.ranks, size, links)
            if self.algorithm == "ring" and self.operator in ring.HALVES and self.ranks > 1:
                alike = [ring.first_step(self.ranks, reduce) for reduce in ring.HALVES[self.operator]]
                return (self.ranks - 1) * sum(map(max, costs.busy_seconds(self, size, links, alike)))
        return sum(map(max, costs.busy_seconds(self, size, links)), 0.0)

    def algorithm_bandwidth(self, size: float, links: costs.Link | costs.Cluster = costs.ILLUSTRATIVE) -> float:
        """Modelled bytes a second: the vector's size over the time. nccl-tests calls it algbw."""
        seconds = self.cost(size, links)
        return size / seconds if seconds else math.inf

    def bus_bandwidth(self, size: float, links: costs.Link | costs.Cluster = costs.ILLUSTRATIVE) -> float:
        """nccl-tests' busbw: the same, scaled so that the best possible algorithm reaches the speed of the link."""
        share = 1 if self.operator in ("broadcast", "reduce") else (self.ranks - 1) / self.ranks
        if not share:  # one rank sends nothing
            return 0.0
        phases = 2 if self.operator == "allreduce" else 1
        return self.algorithm_bandwidth(size, links) * share * phases

    def __repr__(self) -> str:
        lines = [tr("{title}, in {steps}", title=self.title, steps=counted(len(self.steps), "step"))]
        for number, step in enumerate(self.steps[:SHOWN_STEPS], 1):
            shown = [
                str(transfer) if len(transfer.chunks) <= SHOWN_CHUNKS else "…" for transfer in step[:SHOWN_TRANSFERS]
            ]
            if len(step) > SHOWN_TRANSFERS:
                shown.append("…")
            label = tr("step {number}:", number=number)
            lines.append(f"  {label}  {'  '.join(shown)}")
        if len(self.steps) > SHOWN_STEPS:
            lines.append("  …")
        return "\n".join(lines)


def _with_sorted_chunks(transfer: Transfer) -> Transfer:
    if len(transfer.chunks) <= 1:  # as in most of a ring's million transfers
        return transfer
    return transfer._replace(chunks=tuple(sorted(transfer.chunks)))


def _checked_counts(counts: Sequence[int] | None, kind: Collective, ranks: int) -> tuple[int, ...] | None:
    if not kind.uneven:
        if counts is not None:
            raise ValueError(
                tr("{operator} has equal chunks. Leave counts out, or use a V operator.", operator=kind.title)
            )
        return None
    if counts is None or not hasattr(counts, "__len__") or len(counts) != ranks:
        raise ValueError(
            tr(
                "{operator} needs counts=[...], with a chunk size for each of the {ranks} ranks.",
                operator=kind.title,
                ranks=ranks,
            )
        )
    return tuple(whole_number(count, tr("The count of rank {rank}", rank=rank), 0) for rank, count in enumerate(counts))


def _checked_step(step: Iterable[Transfer], number: int, ranks: int, chunks: int) -> Step:
    if isinstance(step, Transfer) or not isinstance(step, Iterable):
        raise ValueError(tr("Step {number} must be a list of transfers, even if it has only one.", number=number))
    return tuple(_checked_transfer(transfer, number, ranks, chunks) for transfer in step)


def _checked_transfer(transfer: Transfer, number: int, ranks: int, chunks: int) -> Transfer:
    if not isinstance(transfer, Transfer):
        raise ValueError(
            tr(
                "In step {number}, {transfer!r} is not a Transfer(src, dst, chunks, reduce).",
                number=number,
                transfer=transfer,
            )
        )
    src = whole_number(transfer.src, tr("In step {number}, {field}", number=number, field="src"), 0, ranks - 1)
    dst = whole_number(transfer.dst, tr("In step {number}, {field}", number=number, field="dst"), 0, ranks - 1)
    if src == dst:
        raise ValueError(
            tr("In step {number}, rank {src} sends to itself. Leave that transfer out.", number=number, src=src)
        )
    listed = transfer.chunks if isinstance(transfer.chunks, Iterable) else [transfer.chunks]
    what = tr("In step {number}, a chunk", number=number)
    sent = sorted(whole_number(chunk, what, 0, chunks - 1) for chunk in listed)
    if len(set(sent)) != len(sent):
        raise ValueError(
            tr("In step {number}, rank {src} lists a chunk twice in one transfer.", number=number, src=src)
        )
    return Transfer(src, dst, tuple(sent), bool(transfer.reduce))
