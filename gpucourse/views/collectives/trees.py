"""The two trees of NCCL's AllReduce, with the ranks in order from left to right."""

from gpucourse.collectives import Schedule, tree
from gpucourse.text.language import tr
from gpucourse.views.canvas.bands import band, kept, squeezed
from gpucourse.views.canvas.scene import Disc, Scene, Shape, Stroke, Text, heading
from gpucourse.views.canvas.style import BLUE, GREY, INK, MARGIN, ORANGE, WHITE, WIDTH, tint

MAX_RANKS, LEVEL = 32, 34


def scene(schedule: Schedule) -> Scene:
    if schedule.algorithm != "tree" or schedule.ranks > MAX_RANKS:
        raise ValueError(
            tr('This view draws schedule("allreduce", "tree", ranks), for up to {most} ranks.', most=MAX_RANKS)
        )
    p, top = schedule.ranks, 44.0
    pitch = min(60, (WIDTH - 2 * MARGIN) / p)
    shapes: list[Shape] = [heading(schedule.title)]
    titles = [tr("The first half of the vector"), tr("The second half")]
    for parents, color, title in zip(tree.trees(p), (BLUE, ORANGE), titles, strict=True):
        centres = [(MARGIN + (rank + 0.5) * pitch, top + 26 + LEVEL * tree.depth(parents, rank)) for rank in range(p)]
        shapes.append(Text(MARGIN, top, title, 11, color=GREY))
        shapes += [Stroke(*centres[rank], *centres[parent], color, 1.8) for rank, parent in parents.items()]
        for rank, (x, y) in enumerate(centres):
            fill = tint(color, 0.4) if rank in parents.values() else WHITE
            shapes += [Disc(x, y, 11, fill, INK), Text(x, y, str(rank), 11, "middle", font="bold")]
        top = max(y for _, y in centres) + 32
    return Scene(
        WIDTH, top - 10, shapes, tr("Sums go up each tree, and the result comes back down. Filled ranks have children.")
    ).when_narrow(band(28, top - 10, kept(0, MARGIN), squeezed(MARGIN, MARGIN + p * pitch)))
