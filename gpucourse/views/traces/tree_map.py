"""A reduction in shared memory, round by round: which elements are combined, and by which warps."""

from collections import defaultdict

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt import Trace
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.samples import Event
from gpucourse.text.language import joined, tr
from gpucourse.text.spelling import counted
from gpucourse.views.canvas.scene import Box, Disc, Scene, Shape, Stroke, Text, heading, legend, line_swatch
from gpucourse.views.canvas.style import BLUE, FAINT, GREY, INK, WIDTH, tint
from gpucourse.views.traces.sampling import nothing_to_draw, sample_of

MAX_ROUNDS = 12
LEFT, RIGHT, TOP, ROW = 72, WIDTH - 150, 56, 25


def scene(t: Trace, block: int | None = None) -> Scene:
    every_round = _rounds(sample_of(t, block)[1].events)
    rounds = every_round[:MAX_ROUNDS]
    if not rounds:
        return nothing_to_draw(t, tr("This block does not combine elements of a shared array."))
    size = rounds[0][0].operation.size
    touched = [event.addresses for store, loads in rounds for event in (store, *loads) if event.addresses is not None]
    start = min(int(addresses.min()) for addresses in touched)
    count = (max(int(addresses.max()) for addresses in touched) - start) // size + 1
    pitch, bottom = (RIGHT - LEFT) / count, TOP + len(rounds) * ROW

    def places(event: Event) -> dict[int, float]:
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
    for first in range(0, count, WARP_SIZE if count <= 512 else count):
        width = min(WARP_SIZE, count - first) * pitch
        shapes += [Box(LEFT + first * pitch, TOP - 4, width, bottom - TOP + 10, FAINT)] * (first // WARP_SIZE % 2 == 0)
        shapes.append(Text(LEFT + first * pitch, TOP - 13, str(first), 10, color=GREY))
    shapes.append(Text(LEFT - 8, TOP - 13, tr("element"), 10, "end", GREY))
    lines: list[Shape] = []
    dots: list[Shape] = []
    total = 0
    for number, (store, loads) in enumerate(rounds):
        y, targets = TOP + (number + 1) * ROW, places(store)
        for load in loads:
            lines += [
                Stroke(x, y - ROW, targets[k], y, tint(BLUE, 0.7), 0.7) for k, x in places(load).items() if k in targets
            ]
        dots += [Disc(x, y, min(3, max(1.2, pitch / 2.2)), INK) for x in targets.values()]
        warps = len({thread // WARP_SIZE for thread in targets})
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
    return Scene(WIDTH, height, shapes + lines + dots + key, joined(caption))


def _rounds(events: list[Event]) -> list[tuple[Event, list[Event]]]:
    """Each store to a shared array, with the loads from that array since the last one."""
    loads: defaultdict[str, list[Event]] = defaultdict(list)
    rounds = []
    for event in events:
        kind, name = event.operation.kind, event.operation.name
        if event.operation.space == "shared" and kind is Op.LOAD:
            loads[name].append(event)
        elif event.operation.space == "shared" and kind is Op.STORE and loads[name]:
            rounds.append((event, loads.pop(name)[-4:]))
    return rounds
