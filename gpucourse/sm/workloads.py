"""A launch as the model sees it, whatever the GPU: one block's code, and how much there is of everything."""

import math
from dataclasses import dataclass, replace
from itertools import repeat
from weakref import WeakKeyDictionary

from gpucourse.hardware import GPU
from gpucourse.hardware.tensor_cores import tensor_rates
from gpucourse.simt import Trace
from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.simt.memory.costs import SECTOR_BYTES
from gpucourse.simt.results import BlockSteps
from gpucourse.sm.blocks import BlockCode
from gpucourse.sm.excerpts import Excerpt, excerpt_of
from gpucourse.sm.requests import hottest_line, updated_lines
from gpucourse.text.language import tr


@dataclass(frozen=True)
class Workload:
    code: BlockCode
    blocks: int
    block_steps: BlockSteps | None
    shared_bytes: int
    most_registers: int | None  # the kernel's own `max_registers`
    bytes_loaded: float  # each distinct sector once: what must come from DRAM
    bytes_stored: float
    flops: float
    fp64_flops: float
    hot_share: float  # of the excerpt's updates of its hottest cache line, those that a whole block makes there
    hot_sharers: float  # the share of the other blocks that update that line too
    tensor_flops: float = 0
    tensor_formats: frozenset[str] = frozenset()

    def tensor_peak(self, card: GPU) -> float:
        """Flops a second, in the fastest of the formats that it uses. 0 if it uses none."""
        rates = tensor_rates(card)
        if lacking := sorted(self.tensor_formats - rates.keys()):
            raise ValueError(
                tr(
                    "The {card} has no tensor cores for {format}. Choose a card that has, such as the A100.",
                    card=card.name,
                    format=lacking[0],
                )
            )
        return max((rates[name] for name in self.tensor_formats), default=0)


_known: WeakKeyDictionary[Trace, Workload] = WeakKeyDictionary()


def require_trace(t: object, caller: str) -> None:
    if not isinstance(t, Trace):
        raise TypeError(
            tr(
                "{caller} needs a trace, not {kind}: t = trace(kernel)[blocks, threads](...).",
                caller=caller,
                kind=type(t).__name__,
            )
        )


def workload_of(t: Trace) -> Workload:
    if t not in _known:
        excerpt, counters = excerpt_of(t), t.counters
        if t.kernel.options.get("fastmath"):
            excerpt = excerpt.rewritten(_approximate)
        hot_share, hot_sharers = _contention(t, excerpt) if counters.atomic_requests else (0, 0)
        _known[t] = Workload(
            BlockCode(excerpt),
            t.launch.blocks,
            t.block_steps,
            t.shared_bytes,
            _most_registers(t),
            t.sectors_loaded * SECTOR_BYTES,
            t.sectors_stored * SECTOR_BYTES,
            counters.flops,
            counters.fp64_flops,
            hot_share,
            hot_sharers,
            tensor_flops=counters.tensor_flops,
            tensor_formats=frozenset(e.operation.name for e in excerpt.events if e.operation.kind is Op.MMA),
        )
    return _known[t]


def _approximate(operation: Operation) -> Operation:
    is_slow = operation.unit == "fp32" and operation.kind in (Op.DIVIDE_LIKE, Op.SQRT_LIKE, Op.MATH)
    return replace(operation, kind=Op.FAST_MATH) if is_slow else operation


def _most_registers(t: Trace) -> int | None:
    """`launch_bounds` are the most threads in a block, and the fewest blocks that an SM must hold."""
    if bounds := t.kernel.options.get("launch_bounds"):
        threads = math.prod(bounds[:2]) if isinstance(bounds, tuple) else bounds
        return min(t.gpu.limits.max_registers_per_thread, int(t.gpu.limits.registers_per_sm // threads))
    return t.kernel.options.get("max_registers") or None


def _contention(t: Trace, excerpt: Excerpt) -> tuple[float, float]:
    line, share = hottest_line(excerpt.events, excerpt.weights.tolist())
    if line is None:
        return 0, 0
    samples = [updated_lines(sample.outline(), repeat(1)) for sample in list(t.samples.values())[:8]]
    updating = [updates for updates in samples if updates]
    sharing = [updates[line] / sum(updates.values()) for updates in updating if line in updates]
    return min(1, max(sharing) / share) if sharing else 1, (len(sharing) - 1) / (len(updating) - 1) if updating[
        1:
    ] and sharing else 1
