"""A grid's blocks, dealt to GPUs of different sizes."""

from collections.abc import Sequence
from typing import NamedTuple

from gpucourse.simt import Trace
from gpucourse.text.language import joined, tr
from gpucourse.text.spelling import counted, whole_number
from gpucourse.views.canvas.bands import Band, flowing, plot
from gpucourse.views.canvas.scene import Box, Scene, Shape, Text, heading
from gpucourse.views.canvas.style import BLUE, GREY, MARGIN, WHITE, WIDTH, tint
from gpucourse.views.traces.common import sampled_block, steps_taken

LEFT, ROW = 64, 20
MAX_SMS, MAX_GPUS, MAX_LISTED = 16, 4, 16


class DealtBlock(NamedTuple):
    block: int
    sm: int
    start: int
    length: int

    @property
    def end(self) -> int:
        return self.start + self.length


def scene(t: Trace, sms: int | Sequence[int] = (2, 8)) -> Scene:
    sampled_block(t, None)  # there must be one
    asked = sms if isinstance(sms, Sequence) else [sms]
    sizes = [whole_number(size, tr("The number of SMs"), 1, MAX_SMS) for size in asked]
    if not 1 <= len(sizes) <= MAX_GPUS:
        raise ValueError(tr("sms must list one to four sizes of GPU, such as [2, 8], not {count}.", count=len(sizes)))
    lengths = {block: max(1, int(steps_taken(t, sample).by_warp.sum())) for block, sample in t.samples.items()}
    deals = [_deal(lengths, size) for size in sizes]
    scale = (WIDTH - LEFT - MARGIN) / max(dealt.end for deal in deals for dealt in deal)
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
    bands: list[Band] = []
    for size, deal in zip(sizes, deals, strict=True):
        by_end = sorted(deal, key=lambda dealt: dealt.end)
        order = ", ".join(str(dealt.block) for dealt in by_end[:MAX_LISTED])
        if len(deal) > MAX_LISTED:
            order += ", …"
        outcome = tr(
            "{sms}: done after {steps:,} steps. Blocks end in the order {order}",
            sms=counted(size, "SM"),
            steps=by_end[-1].end,
            order=order,
        )
        shapes.append(Text(MARGIN, y, outcome, 11))
        shapes += [Text(LEFT - 8, y + 12 + (sm + 0.5) * ROW, f"SM {sm}", 11, "end", GREY) for sm in range(size)]
        for block, sm, start, length in deal:
            x, width = LEFT + start * scale, length * scale
            shapes.append(Box(x, y + 12 + sm * ROW, width, ROW, tint(BLUE, 0.4), WHITE, thickness=2))
            if width > 7 * len(str(block)):
                shapes.append(Text(x + width / 2, y + 12 + (sm + 0.5) * ROW, str(block), 11, "middle"))
        bands += [flowing(y - 10, y + 10), plot(y + 10, y + 16 + size * ROW, LEFT)]
        y += 34 + size * ROW
    caption = [
        tr(
            "Modelled. Each box is a block, as long as the work that it does; an SM takes the next block "
            "when it is free."
        )
    ]
    if len(lengths) < t.launch.blocks:
        caption.append(tr("Only the sampled blocks are drawn."))
    return Scene(WIDTH, y - 10, shapes, joined(caption)).when_narrow(*bands)


def _deal(lengths: dict[int, int], sms: int) -> list[DealtBlock]:
    """Each block goes to the SM that is free first."""
    free_from = [0] * sms
    deal = []
    for block, length in lengths.items():
        sm = free_from.index(min(free_from))
        deal.append(DealtBlock(block, sm, free_from[sm], length))
        free_from[sm] += length
    return deal
