"""A graph from top to bottom, with a frame around each kernel, and what each kernel loads and stores."""

from typing import NamedTuple

from gpucourse.accelerators.graphs import ELEMENTWISE, Graph
from gpucourse.text.language import later, tr
from gpucourse.views.canvas.scene import (
    Box,
    Scene,
    Shape,
    Stroke,
    Text,
    clipped,
    heading,
    legend,
    line_swatch,
    text_width,
)
from gpucourse.views.canvas.style import BLUE, FAINT, GREEN, GREY, MARGIN, RED, RULE, WHITE, WIDTH, tint

HALF, TOP, LEFT, NODE, HEIGHT = WIDTH / 2, 40, 62, 186, 24
PAD, INSIDE, BETWEEN = 8, 16, 16
NOTES = LEFT + NODE + PAD + 8


class Detour(NamedTuple):
    """An edge that goes round the nodes between its ends, on one of the tracks at their left."""

    track: int
    top: float
    bottom: float
    color: str
    stays_on_chip: bool


def scene(graph: Graph) -> Scene:
    run = graph.run()
    shapes: list[Shape] = [heading(repr(run), HALF)]
    tops: dict[str, float] = {}
    y = float(TOP)
    for kernel, traffic in zip(graph.kernels, run.traffic, strict=True):
        height = len(kernel) * (HEIGHT + INSIDE) - INSIDE + 2 * PAD
        shapes.append(Box(LEFT - PAD, y, NODE + 2 * PAD, height, FAINT, RULE))
        for index, node in enumerate(kernel):
            top = tops[node.output] = y + PAD + index * (HEIGHT + INSIDE)
            shapes.append(
                Box(LEFT, top, NODE, HEIGHT, WHITE if node.operator in ELEMENTWISE else tint(BLUE, 0.25), GREY)
            )
            shapes.append(
                Text(LEFT + NODE / 2, top + HEIGHT / 2, clipped(repr(node), NODE, 11), 11, "middle", font="code")
            )
        notes = [
            (later("loads {names}: {size}"), traffic.loaded, y + 12),
            (later("stores {names}: {size}"), traffic.stored, y + height - 12),
        ]
        for note, tensors, middle in notes:
            size = _size(sum(tensors.values()))
            rest = text_width(tr(note, names="", size=size), 10, 0.56)
            names = clipped(", ".join(tensors), HALF - NOTES - rest + 4.8, 9.5)
            shapes.append(Text(NOTES, middle, tr(note, names=names, size=size), 10))
        y += height + BETWEEN
    entries = [
        (line_swatch(RED, arrow=True), tr("through global memory")),
        (line_swatch(GREEN, arrow=True, dashed=True), tr("stays on the chip")),
    ]
    key, bottom = legend(y - 6, entries, HALF)
    caption = tr("A frame is one kernel. Blue operators are not elementwise. The bytes are counted from a run.")
    return Scene(HALF, bottom, shapes + _edges(graph, tops) + key, caption)


def _edges(graph: Graph, tops: dict[str, float]) -> list[Shape]:
    """An edge to the next node is straight. A longer one goes round on the left, on the first track that is free."""
    kernel_of = {node.output: number for number, kernel in enumerate(graph.kernels) for node in kernel}
    order = list(tops)
    edges = [(name, node.output) for node in graph.nodes for name in dict.fromkeys(node.inputs) if name in tops]
    shapes: list[Shape] = []
    detours: list[Detour] = []
    for source, target in sorted(edges, key=lambda edge: tops[edge[1]] - tops[edge[0]]):
        stays = kernel_of[source] == kernel_of[target]
        color = GREEN if stays else RED
        if order.index(target) == order.index(source) + 1:
            x = LEFT + NODE / 2
            shapes.append(Stroke(x, tops[source] + HEIGHT, x, tops[target] - 1, color, 1.5, arrow=True, dashed=stays))
            continue
        start, end = tops[source] + HEIGHT - 6, tops[target] + 6
        taken = {other.track for other in detours if other.top <= end and start <= other.bottom}
        track = min(set(range(len(taken) + 1)) - taken)
        detours.append(Detour(track, start, end, color, stays))
    tracks = 1 + max((detour.track for detour in detours), default=0)
    step = min(10, (LEFT - PAD - MARGIN) / tracks)
    for track, start, end, color, stays in detours:
        x = LEFT - PAD - (track + 1) * step
        shapes += [
            Stroke(LEFT, start, x, start, color, 1.5, dashed=stays),
            Stroke(x, start, x, end, color, 1.5, dashed=stays),
            Stroke(x, end, LEFT - 1, end, color, 1.5, arrow=True, dashed=stays),
        ]
    return shapes


def _size(count: int) -> str:
    if count < 1024:
        return f"{count} B"
    return f"{count / 2**10:.4g} KiB" if count < 2**20 else f"{count / 2**20:.4g} MiB"
