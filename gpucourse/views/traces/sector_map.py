"""A warp's requests to global memory, one at a time: its lanes, joined to the sectors that they need."""

import numpy as np

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt import Trace
from gpucourse.simt.ir.types import Ints
from gpucourse.simt.memory.costs import SECTOR_BYTES
from gpucourse.simt.samples import Event
from gpucourse.text.language import joined, tr
from gpucourse.text.spelling import counted
from gpucourse.views.canvas.scene import Box, Scene, Shape, Slide, Stroke, Text, clipped, heading, legend, swatch
from gpucourse.views.canvas.style import BLUE, GREY, INK, MARGIN, RULE, WHITE, WIDTH, tint
from gpucourse.views.traces.sampling import (
    choose_requests,
    describe,
    nothing_to_draw,
    requests_in,
    sample_of,
    source_of,
)

LEFT, LANE, LANES_TOP, SECTORS_TOP, HEIGHT = 78, 24, 58, 124, 22


def scene(t: Trace, block: int | None = None, warp: int = 0, line: int | None = None) -> Scene:
    requests = requests_in(t, "global", block, warp, line)
    if not requests:
        return nothing_to_draw(t, tr("This warp makes no such load or store in global memory."))
    shapes: list[Shape] = [
        heading(
            tr(
                "{name}: what warp {warp} of {block} asks of global memory",
                name=t.name,
                warp=warp,
                block=t.launch.name_block(sample_of(t, block)[0]),
            )
        )
    ]
    shapes += [
        Text(LEFT - 8, y + HEIGHT / 2, name, 11, "end")
        for y, name in [(LANES_TOP, tr("lane")), (SECTORS_TOP, tr("sectors"))]
    ]
    for lane in range(WARP_SIZE):
        shapes.append(Box(LEFT + lane * LANE + 1, LANES_TOP, LANE - 2, HEIGHT, WHITE, GREY))
        shapes.append(Text(LEFT + (lane + 0.5) * LANE, LANES_TOP + HEIGHT / 2, str(lane), 10, "middle"))
    entries = [
        (swatch(BLUE), tr("bytes that a lane wants")),
        (swatch(WHITE, RULE, True), tr("bytes that come along unwanted")),
    ]
    key, height = legend(SECTORS_TOP + HEIGHT + 24, entries)
    chosen, remark = choose_requests(requests, lambda request: len(_sectors(request)))
    frames, wasted = zip(*(_frame(request, number, len(requests)) for number, request in chosen.items()), strict=True)
    caption = tr("Each box of a lower row is a sector of 32 bytes, numbered from the lowest that this request needs.")
    return Scene(WIDTH, height, shapes + key, joined([caption, remark]), list(frames), key_frame=int(np.argmax(wasted)))


def _sectors(request: Event) -> Ints:
    operation, _, addresses = request
    assert addresses is not None
    return np.unique([addresses // SECTOR_BYTES, (addresses + operation.size - 1) // SECTOR_BYTES])


def _frame(request: Event, number: int, total: int) -> tuple[Slide, float]:
    operation, threads, addresses = request
    assert addresses is not None
    sectors = _sectors(request)
    pitch = min(6 * LANE, WARP_SIZE * LANE / len(sectors))
    left, byte = LEFT + (WARP_SIZE * LANE - pitch * len(sectors)) / 2, (pitch - 4) / SECTOR_BYTES
    places = left + 2 + pitch * sectors.searchsorted(addresses // SECTOR_BYTES) + byte * (addresses % SECTOR_BYTES)
    shapes: list[Shape] = [
        Box(left + 2 + pitch * k, SECTORS_TOP, pitch - 4, HEIGHT, WHITE, RULE, True) for k in range(len(sectors))
    ]
    edge = WHITE if byte * operation.size > 6 else ""
    shapes += [Box(x, SECTORS_TOP, byte * operation.size, HEIGHT, BLUE, edge) for x in np.unique(places).tolist()]
    shapes += [Box(left + 2 + pitch * k, SECTORS_TOP, pitch - 4, HEIGHT, edge=INK) for k in range(len(sectors))]
    shapes += [
        Stroke(
            LEFT + (lane + 0.5) * LANE, LANES_TOP + HEIGHT, x + byte * operation.size / 2, SECTORS_TOP, tint(BLUE, 0.75)
        )
        for lane, x in zip((threads % WARP_SIZE).tolist(), places.tolist(), strict=True)
    ]
    labels = [str(sector) for sector in (sectors - sectors[0]).tolist()]
    every = 1 + int(6.5 * len(labels[-1]) / pitch)
    shapes += [
        Text(left + pitch * (k + 0.5), SECTORS_TOP + HEIGHT + 10, labels[k], 10, "middle", GREY)
        for k in range(0, len(sectors), every)
    ]
    wanted, moved = len(np.unique(addresses)) * operation.size, len(sectors) * SECTOR_BYTES
    verdict = tr("{sectors}, {share:.0%} used", sectors=counted(len(sectors), "sector"), share=wanted / moved)
    shapes.append(Text(MARGIN, 41, clipped(source_of(operation), 620, 11), 11, font="code"))
    shapes.append(Text(WIDTH - MARGIN, 41, verdict, 12, "end", font="bold"))
    sentence = tr(
        "Request {number} of {total}: {access}. The lanes want {wanted} bytes, and {moved:,} are moved.",
        number=number,
        total=total,
        access=describe(operation),
        wanted=wanted,
        moved=moved,
    )
    return Slide(sentence, shapes), moved - wanted
