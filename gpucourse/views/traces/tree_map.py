"""A reduction in shared memory, round by round: which elements are combined, and by which warps."""

from collections import defaultdict
from typing import NamedTuple

from gpucourse.simt import Trace
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.samples import Event
from gpucourse.text.language import joined, tr
from gpucourse.text.spelling import counted
from gpucourse.views.canvas.bands import band, kept, squeezed
from gpucourse.views.canvas.scene import Box, Disc, Scene, Shape, Stroke, Text, heading, legend, line_swatch
from gpucourse.views.canvas.style import BLUE, FAINT, GREY, INK, MARGIN, WIDTH, tint
from gpucourse.views.traces.common import nothing_to_draw, sample_of

MAX_ROUNDS = 12
MAX_LOADS = 4  # that are joined to one store
MAX_STRIPED = 512  # elements, up to which every other warp's worth has a stripe behind it
LEFT, RIGHT, TOP, ROW = 72, WIDTH - 150, 56, 25


class ReductionRound(NamedTuple):
    """A store to a shared array, with the loads from that array since the last one."""

    store: Event
    loads: list[Event]


def scene(t: Trace, block: int | None = None) -> Scene:
    every_round = _rounds(sample_of(t, block).events)
    rounds = every_round[:MAX_ROUNDS]
    if not rounds:
        return nothing_to_draw(t, tr("This block does not combine elements of a shared array."))
    size = rounds[0].store.operation.size
    touched = [event.addresses for store, loads in rounds for event in (store, *loads) if event.addresses is not None]
    start = min(int(addresses.min()) for addresses in touched)
    count = (max(int(addresses.max()) for addresses in touched) - start) // size + 1
    pitch, bottom = (RIGHT - LEFT) / count, TOP + len(rounds) * ROW

    def x_by_thread(event: Event) -> dict[int, float]:
        assert event.addresses is not None
        xs = LEFT + ((event.addresses - start) // size + 0.5) * pitch
        return dict(zip(event.threads.tolist(), xs.tolist(), strict=True))

    shapes: list[Shape] = [
        heading(
            tr(
                "{name}: {elements} in {rounds}",
                name=t.name,
                elements=counted(count, "element"),
                rounds=counted(len(rounds), "round"),
            )
        )
    ]
    stripe = t.warp_size if count <= MAX_STRIPED else count
    for number, first in enumerate(range(0, count, stripe)):
        if number % 2 == 0:
            width = min(t.warp_size, count - first) * pitch
            shapes.append(Box(LEFT + first * pitch, TOP - 4, width, bottom - TOP + 10, FAINT))
        shapes.append(Text(LEFT + first * pitch, TOP - 13, str(first), 10, color=GREY))
    shapes.append(Text(LEFT - 8, TOP - 13, tr("element"), 10, "end", GREY))
    lines: list[Shape] = []
    dots: list[Shape] = []
    total = 0
    for number, (store, loads) in enumerate(rounds):
        y, targets = TOP + (number + 1) * ROW, x_by_thread(store)
        for load in loads:
            for thread, x in x_by_thread(load).items():
                if thread in targets:
                    lines.append(Stroke(x, y - ROW, targets[thread], y, tint(BLUE, 0.7), 0.7))
        dots += [Disc(x, y, min(3, max(1.2, pitch / 2.2)), INK) for x in targets.values()]
        warps = len({thread // t.warp_size for thread in targets})
        total += warps
        shapes.append(Text(LEFT - 8, y, tr("round {number}", number=number + 1), 11, "end"))
        workers = tr("{lanes} in {warps}", lanes=counted(len(targets), "lane"), warps=counted(warps, "warp"))
        shapes.append(Text(RIGHT + 10, y, workers, 11))
    key, height = legend(
        bottom + 14,
        [(Disc(0, 0, 3, INK), tr("a thread stores a result")), (line_swatch(tint(BLUE, 0.7)), tr("what it read"))],
    )
    results = sum(len(store.threads) for store, _ in rounds)
    caption = [tr("{results:,} results take {stores}.", results=results, stores=counted(total, "warp store"))]
    if len(rounds) < len(every_round):
        caption.append(
            tr("Only the first {drawn} rounds of {total:,} are drawn.", drawn=len(rounds), total=len(every_round))
        )
    return Scene(WIDTH, height, shapes + lines + dots + key, joined(caption)).when_narrow(
        band(28, bottom + 12, kept(MARGIN, LEFT), squeezed(LEFT, RIGHT), kept(RIGHT, WIDTH - MARGIN))
    )


def _rounds(events: list[Event]) -> list[ReductionRound]:
    loads: defaultdict[str, list[Event]] = defaultdict(list)
    rounds = []
    for event in events:
        kind, name = event.operation.kind, event.operation.name
        if event.operation.space == "shared" and kind is Op.LOAD:
            loads[name].append(event)
        elif event.operation.space == "shared" and kind is Op.STORE and loads[name]:
            rounds.append(ReductionRound(event, loads.pop(name)[-MAX_LOADS:]))
    return rounds
