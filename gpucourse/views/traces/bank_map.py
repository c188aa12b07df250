"""A warp's requests to shared memory, one at a time: the words that it wants, queued at the 32 banks."""

from collections import Counter, defaultdict

from gpucourse.hardware.capabilities import WARP_SIZE
from gpucourse.simt import Trace
from gpucourse.simt.memory.costs import BANKS, WORD_BYTES
from gpucourse.simt.samples import Event
from gpucourse.text.language import joined, tr
from gpucourse.text.spelling import counted
from gpucourse.views.canvas.scene import Box, Scene, Shape, Slide, Text, clipped, heading, legend, swatch
from gpucourse.views.canvas.style import BLUE, FAINT, GREY, MARGIN, RED, WHITE, WIDTH, tint
from gpucourse.views.traces.sampling import (
    choose_requests,
    describe,
    nothing_to_draw,
    requests_in,
    sample_of,
    source_of,
)

LEFT, BANK, TOP = 78, 24, 72
SERVED, WAITING = tint(BLUE, 0.35), tint(RED, 0.4)

# For each wavefront and bank: the lanes that it serves, and whether they had to wait for another word of that bank.
Queues = dict[tuple[int, int], tuple[list[int], bool]]


def scene(t: Trace, block: int | None = None, warp: int = 0, line: int | None = None) -> Scene:
    requests = requests_in(t, "shared", block, warp, line)
    if not requests:
        return nothing_to_draw(t, tr("This warp makes no such load or store in shared memory."))
    chosen, remark = choose_requests(requests, lambda request: max(_queue_up(request))[0])
    queues = list(map(_queue_up, chosen.values()))
    depths = [1 + max(wavefront for wavefront, _ in queue) for queue in queues]
    row = 18 if max(depths) <= 8 else 11
    shapes: list[Shape] = [
        heading(
            tr(
                "{name}: what warp {warp} of {block} asks of shared memory",
                name=t.name,
                warp=warp,
                block=t.launch.name_block(sample_of(t, block)[0]),
            )
        ),
        Text(LEFT - 8, TOP - 10, tr("bank"), 10, "end", GREY),
    ]
    shapes += [Box(LEFT + bank * BANK + 1, TOP, BANK - 2, max(depths) * row, FAINT) for bank in range(BANKS)]
    shapes += [Text(LEFT + (bank + 0.5) * BANK, TOP - 10, str(bank), 10, "middle", GREY) for bank in range(BANKS)]
    shapes += [
        Text(LEFT - 8, TOP + (turn + 0.5) * row, tr("turn {turn}", turn=turn + 1), 10, "end", GREY)
        for turn in range(max(depths))
        if row > 11 or turn % 8 == 7 or not turn
    ]
    key, height = legend(
        TOP + max(depths) * row + 8,
        [(swatch(SERVED), tr("served at once")), (swatch(WAITING, RED), tr("had to wait: a conflict"))],
    )
    frames = []
    for (number, (operation, _, _)), queue, depth in zip(chosen.items(), queues, depths, strict=True):
        boxes: list[Shape] = []
        labels: list[Shape] = [Text(MARGIN, 41, clipped(source_of(operation), 660, 11), 11, font="code")]
        labels.append(Text(WIDTH - MARGIN, 41, counted(depth, "wavefront"), 12, "end", font="bold"))
        for (turn, bank), (lanes, waited) in queue.items():
            x, y = LEFT + bank * BANK, TOP + turn * row
            boxes.append(
                Box(x + 1, y, BANK - 2, row, WAITING if waited else SERVED, RED if waited else WHITE, thickness=0.7)
            )
            label = str(lanes[0]) if len(lanes) == 1 else f"×{len(lanes)}"
            labels.append(Text(x + BANK / 2, y + row / 2, label, min(10, row - 2), "middle"))
        used = len({bank for _, bank in queue})
        sentence = tr(
            "Request {number} of {total}: {access}, using {banks} in {wavefronts}.",
            number=number,
            total=len(requests),
            access=describe(operation),
            banks=counted(used, "bank"),
            wavefronts=counted(depth, "wavefront"),
        )
        frames.append(Slide(sentence, boxes + labels))
    caption = tr("Each box is one 4-byte word, marked with the lane that wants it, or with ×n if n lanes share it.")
    return Scene(
        WIDTH,
        height,
        shapes + key,
        joined([caption, remark]),
        frames,
        key_frame=max(range(len(depths)), key=lambda k: (depths[k], k)),
    )


def _queue_up(request: Event) -> Queues:
    operation, threads, addresses = request
    assert addresses is not None
    lanes_at_once = min(WARP_SIZE, BANKS * WORD_BYTES // operation.size)  # wide accesses go by half or quarter warps
    groups: defaultdict[int, defaultdict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for lane, address in zip((threads % WARP_SIZE).tolist(), addresses.tolist(), strict=True):
        for word in range(address // WORD_BYTES, (address + operation.size - 1) // WORD_BYTES + 1):
            groups[lane // lanes_at_once][word].append(lane)
    queues: Queues = {}
    first_turn = 0
    for words in groups.values():
        ahead: Counter[int] = Counter()
        for word, lanes in words.items():
            queues[first_turn + ahead[word % BANKS], word % BANKS] = lanes, ahead[word % BANKS] > 0
            ahead[word % BANKS] += 1
        first_turn += max(ahead.values())
    return queues
