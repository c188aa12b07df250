"""A warp's requests to global memory, one at a time: its lanes, joined to the sectors that they need."""

import numpy as np

from gpucourse.simt import Trace
from gpucourse.simt.ir.types import Ints
from gpucourse.simt.memory.costs import SECTOR_BYTES
from gpucourse.simt.samples import Event
from gpucourse.text.language import joined, tr
from gpucourse.text.spelling import counted
from gpucourse.views.canvas.bands import flowing, plot
from gpucourse.views.canvas.scene import Box, Scene, Shape, Slide, Stroke, Text, clipped, heading, legend, swatch
from gpucourse.views.canvas.style import BLUE, GREY, INK, MARGIN, RULE, WHITE, WIDTH, tint
from gpucourse.views.traces.common import (
    choose_requests,
    describe,
    nothing_to_draw,
    requests_in,
    sampled_block,
    source_of,
)

LEFT, LANES_TOP, SECTORS_TOP, HEIGHT = 78, 58, 124, 22
LANES_WIDTH = 768  # of a whole warp
MAX_SECTOR_WIDTH = 144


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
                block=t.launch.name_block(sampled_block(t, block)),
            )
        )
    ]
    shapes += [
        Text(LEFT - 8, y + HEIGHT / 2, name, 11, "end")
        for y, name in [(LANES_TOP, tr("lane")), (SECTORS_TOP, tr("sectors"))]
    ]
    lane_width = LANES_WIDTH // t.warp_size
    for lane in range(t.warp_size):
        shapes.append(Box(LEFT + lane * lane_width + 1, LANES_TOP, lane_width - 2, HEIGHT, WHITE, GREY))
        shapes.append(
            Text(
                LEFT + (lane + 0.5) * lane_width, LANES_TOP + HEIGHT / 2, str(lane), min(10, 0.6 * lane_width), "middle"
            )
        )
    entries = [
        (swatch(BLUE), tr("bytes that a lane wants")),
        (swatch(WHITE, RULE, True), tr("bytes that come along unwanted")),
    ]
    key, height = legend(SECTORS_TOP + HEIGHT + 24, entries)
    chosen, note = choose_requests(requests, lambda request: len(_sectors(request)))
    frames = [_frame(request, number, len(requests), t.warp_size) for number, request in chosen.items()]
    wasted = [_moved_bytes(request) - _wanted_bytes(request) for request in chosen.values()]
    caption = tr("Each box of a lower row is a sector of 32 bytes, numbered from the lowest that this request needs.")
    return Scene(
        WIDTH, height, shapes + key, joined([caption, note]), frames, key_frame=int(np.argmax(wasted))
    ).when_narrow(flowing(28, 52), plot(52, SECTORS_TOP + HEIGHT + 20, LEFT))


def _sectors(request: Event) -> Ints:
    operation, _, addresses = request
    assert addresses is not None
    return np.unique([addresses // SECTOR_BYTES, (addresses + operation.size - 1) // SECTOR_BYTES])


def _wanted_bytes(request: Event) -> int:
    assert request.addresses is not None
    return len(np.unique(request.addresses)) * request.operation.size


def _moved_bytes(request: Event) -> int:
    return len(_sectors(request)) * SECTOR_BYTES


def _frame(request: Event, number: int, total: int, warp_size: int) -> Slide:
    operation, threads, addresses = request
    assert addresses is not None
    sectors = _sectors(request)
    pitch = min(MAX_SECTOR_WIDTH, LANES_WIDTH / len(sectors))
    left = LEFT + (LANES_WIDTH - pitch * len(sectors)) / 2
    byte_width = (pitch - 4) / SECTOR_BYTES
    element_width = byte_width * operation.size
    columns = sectors.searchsorted(addresses // SECTOR_BYTES)
    element_lefts = left + 2 + pitch * columns + byte_width * (addresses % SECTOR_BYTES)
    sector_lefts = [left + 2 + pitch * column for column in range(len(sectors))]
    shapes: list[Shape] = [Box(x, SECTORS_TOP, pitch - 4, HEIGHT, WHITE, RULE, hatched=True) for x in sector_lefts]
    edge = WHITE if element_width > 6 else ""
    shapes += [Box(x, SECTORS_TOP, element_width, HEIGHT, BLUE, edge) for x in np.unique(element_lefts).tolist()]
    shapes += [Box(x, SECTORS_TOP, pitch - 4, HEIGHT, edge=INK) for x in sector_lefts]
    for lane, x in zip((threads % warp_size).tolist(), element_lefts.tolist(), strict=True):
        lane_middle = LEFT + (lane + 0.5) * LANES_WIDTH / warp_size
        shapes.append(Stroke(lane_middle, LANES_TOP + HEIGHT, x + element_width / 2, SECTORS_TOP, tint(BLUE, 0.75)))
    labels = [str(sector) for sector in (sectors - sectors[0]).tolist()]
    every = 1 + int(6.5 * len(labels[-1]) / pitch)
    shapes += [
        Text(left + pitch * (k + 0.5), SECTORS_TOP + HEIGHT + 10, labels[k], 10, "middle", GREY)
        for k in range(0, len(sectors), every)
    ]
    wanted, moved = _wanted_bytes(request), _moved_bytes(request)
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
    return Slide(sentence, shapes)
