"""A grid's blocks, dealt to GPUs of different sizes."""

from collections.abc import Sequence

from gpucourse.simt import Trace
from gpucourse.text.language import joined, tr
from gpucourse.text.spelling import counted, whole_number
from gpucourse.views.canvas.scene import Box, Scene, Shape, Text, heading
from gpucourse.views.canvas.style import BLUE, GREY, MARGIN, WHITE, WIDTH, tint
from gpucourse.views.traces.sampling import sample_of, steps_taken

LEFT, ROW = 64, 20


def scene(t: Trace, sms: int | Sequence[int] = (2, 8)) -> Scene:
    sample_of(t, None)
    sizes = [
        whole_number(size, tr("The number of SMs"), 1, 16) for size in (sms if isinstance(sms, Sequence) else [sms])
    ]
    if not 1 <= len(sizes) <= 4:
        raise ValueError(tr("sms must list one to four sizes of GPU, such as [2, 8], not {count}.", count=len(sizes)))
    lengths = {block: max(1, int(steps_taken(t, sample)[1].sum())) for block, sample in t.samples.items()}
    deals = [_deal(lengths, size) for size in sizes]
    scale = (WIDTH - LEFT - MARGIN) / max(
        start + lengths[block] for deal in deals for block, (_, start) in deal.items()
    )
    shapes: list[Shape] = [
        heading(
            tr(
                "{name}: the same {blocks} on GPUs of different sizes",
                name=t.name,
                blocks=counted(len(lengths), "block"),
            )
        )
    ]
    y = 44
    for size, deal in zip(sizes, deals, strict=True):
        ends = {block: start + lengths[block] for block, (_, start) in deal.items()}
        order = ", ".join(map(str, sorted(ends, key=ends.__getitem__)[:16])) + ", …" * (len(ends) > 16)
        outcome = tr(
            "{sms}: done after {steps:,} steps. Blocks end in the order {order}",
            sms=counted(size, "SM"),
            steps=max(ends.values()),
            order=order,
        )
        shapes.append(Text(MARGIN, y, outcome, 11))
        shapes += [Text(LEFT - 8, y + 12 + (sm + 0.5) * ROW, f"SM {sm}", 11, "end", GREY) for sm in range(size)]
        for block, (sm, start) in deal.items():
            x, width = LEFT + start * scale, lengths[block] * scale
            shapes.append(Box(x, y + 12 + sm * ROW, width, ROW, tint(BLUE, 0.4), WHITE, thickness=2))
            shapes += [Text(x + width / 2, y + 12 + (sm + 0.5) * ROW, str(block), 11, "middle")] * (
                width > 7 * len(str(block))
            )
        y += 34 + size * ROW
    caption = [
        tr(
            "Modelled. Each box is a block, as long as the work that it does; an SM takes the next block "
            "when it is free."
        )
    ]
    if len(lengths) < t.launch.blocks:
        caption.append(tr("Only the sampled blocks are drawn."))
    return Scene(WIDTH, y - 10, shapes, joined(caption))


def _deal(lengths: dict[int, int], sms: int) -> dict[int, tuple[int, int]]:
    """For each block, its SM and its start."""
    free, deal = [0] * sms, {}
    for block, length in lengths.items():
        sm = free.index(min(free))
        deal[block] = sm, free[sm]
        free[sm] += length
    return deal
