"""The tiles of the score matrix that an attention kernel works on, step by step."""

from typing import NamedTuple

from gpucourse.simt import Trace
from gpucourse.simt.ir.operations import Op
from gpucourse.simt.samples import Sample
from gpucourse.text.language import tr
from gpucourse.views.canvas.bands import band, flowing, kept, squeezed
from gpucourse.views.canvas.picture import Picture
from gpucourse.views.canvas.scene import Box, Scene, Shape, Slide, Stroke, Text, heading, legend, paragraph, swatch
from gpucourse.views.canvas.style import BLUE, FAINT, GREEN, GREY, INK, MARGIN, ORANGE, RULE, WHITE, tint
from gpucourse.views.traces.common import runs

WIDTH, SIDE, LEFT, TOP, STRIP = 760, 320, 104, 84, 14
NOTES = LEFT + SIDE + 30
NOW, DONE, IN_USE = BLUE, tint(BLUE, 0.35), ORANGE


class Sweep(NamedTuple):
    """One block's queries, and the keys that it loaded in each step. A barrier ends a step."""

    queries: list[range]
    steps: list[list[range]]


def _sweep_of(t: Trace, sample: Sample) -> Sweep:
    q, k = t.arrays[:2]
    queries, steps = set[int](), [set[int]()]
    for operation, _, addresses in sample.events:
        if operation.kind is Op.BARRIER:
            steps.append(set())
        elif operation.kind is Op.LOAD and operation.space == "global" and addresses is not None:
            for array, rows in [(q, queries), (k, steps[-1])]:
                if int(addresses[0]) in array.span:
                    rows.update(((addresses - array.address) // array.strides[0]).tolist())
    return Sweep(runs(sorted(queries)), [runs(sorted(keys)) for keys in steps if keys])


def _sweeps(t: Trace) -> dict[int, Sweep]:
    if not isinstance(t, Trace) or [len(array.shape) for array in t.arrays[:2]] != [2, 2]:
        raise ValueError(tr("tile_sweep needs the trace of a kernel whose first two arrays are the matrices q and k."))
    if len(t.samples) < t.launch.blocks or not all(sample.complete for sample in t.samples.values()):
        raise ValueError(
            tr("tile_sweep needs every step of every block. Trace a short text, with sample_blocks=range(blocks).")
        )
    sweeps = {block: _sweep_of(t, sample) for block, sample in t.samples.items()}
    busy = {block: sweep for block, sweep in sweeps.items() if sweep.queries and sweep.steps}
    if not busy:
        raise ValueError(tr("No block loaded both queries and keys. Give q and k as the kernel's first two arrays."))
    return busy


def tile_sweep(t: Trace) -> Picture:
    """Play an attention kernel's way across the scores. Its first two arrays are the queries and the keys.

    >>> import numpy as np
    >>> from gpucourse import trace
    >>> from gpucourse.kernels.attention import causal_attention
    >>> t = trace(causal_attention, sample_blocks=range(2))[2, (32, 32)](*np.ones((4, 64, 32), np.float32), True)
    >>> tile_sweep(t).alt.partition(".")[0]
    'causal_attention: 3 tiles, which cover 75% of the 64 × 64 scores'
    """
    sweeps = _sweeps(t)
    height, width = t.arrays[0].shape[0], t.arrays[1].shape[0]
    down, across = SIDE / height, SIDE / width

    def tiles(step: int) -> list[tuple[range, range]]:
        busy = [sweep for sweep in sweeps.values() if step < len(sweep.steps)]
        return [(rows, keys) for sweep in busy for rows in sweep.queries for keys in sweep.steps[step]]

    def box(rows: range, keys: range, fill: str) -> Box:
        return Box(
            LEFT + keys.start * across, TOP + rows.start * down, len(keys) * across, len(rows) * down, fill, WHITE
        )

    steps = [tiles(step) for step in range(max(len(sweep.steps) for sweep in sweeps.values()))]
    sizes = [sum(len(rows) * len(keys) for rows, keys in step) for step in steps]
    title = tr(
        "{name}: {tiles} tiles, which cover {share:.0%} of the {height} × {width} scores",
        name=t.name,
        tiles=sum(map(len, steps)),
        share=sum(sizes) / (height * width),
        height=height,
        width=width,
    )
    strip_top = TOP - STRIP - 6
    shapes: list[Shape] = [
        heading(title, WIDTH),
        Text(LEFT, strip_top - 12, tr("keys and values, 0 to {last} →", last=width - 1), 11, color=GREY),
        Text(LEFT - STRIP + 2, TOP - 8, tr("queries ↓"), 11, "end", GREY),
        Box(LEFT, strip_top, SIDE, STRIP, WHITE, RULE),
        Box(LEFT, TOP, SIDE, SIDE, WHITE, RULE, hatched=True),
    ]
    for block, sweep in sweeps.items():
        for rows in sweep.queries:
            top, tall = TOP + rows.start * down, len(rows) * down
            shapes.append(Box(LEFT - STRIP - 6, top, STRIP, tall, tint(GREEN, 0.6), WHITE))
            if tall >= 12:
                shapes.append(Text(LEFT - STRIP - 12, top + tall / 2, tr("block {block}", block=block), 11, "end"))
    shapes += [box(*tile, FAINT) for step in steps for tile in step]
    meanings = [
        (swatch(tint(GREEN, 0.6)), tr("a block's own queries")),
        (swatch(IN_USE), tr("the keys and values of this step")),
        (swatch(NOW), tr("the scores of this step")),
        (swatch(DONE), tr("used, and not kept")),
        (swatch(FAINT), tr("not computed yet")),
        (swatch(WHITE, RULE, hatched=True), tr("skipped")),
    ]
    key, bottom = legend(TOP + SIDE + 12, meanings, WIDTH)
    diagonal = Stroke(LEFT, TOP, LEFT + min(height, width) * across, TOP + min(height, width) * down, INK, dashed=True)
    frames = []
    for number, step in enumerate(steps):
        drawn: list[Shape] = [box(*tile, DONE) for earlier in steps[:number] for tile in earlier]
        drawn += [*(box(*tile, NOW) for tile in step), diagonal]
        loaded = dict.fromkeys(keys for _, keys in step)
        drawn += [Box(LEFT + keys.start * across, strip_top, len(keys) * across, STRIP, IN_USE) for keys in loaded]
        counts = [
            tr("Step {step} of {steps}", step=number + 1, steps=len(steps)),
            tr("Scores in this step: {count:,}", count=sizes[number]),
            tr("Scores in earlier steps: {count:,}", count=sum(sizes[:number])),
            tr("Scores in the whole matrix: {count:,}", count=height * width),
        ]
        for row, text in enumerate(counts):
            drawn += paragraph(NOTES, TOP + 24 * row, text, WIDTH - NOTES - MARGIN)[0]
        first, last = min(keys[0] for keys in loaded), max(keys[-1] for keys in loaded)
        sentence = tr("Step {step}: keys {first} to {last} are loaded.", step=number + 1, first=first, last=last)
        frames.append(Slide(sentence, drawn))
    notes = [flowing(TOP + 24 * row, TOP + 24 * (row + 1), left=NOTES) for row in range(len(counts))]
    caption = tr(
        "Drawn from the queries and keys that each block loaded. On the dashed diagonal, a query meets its own "
        "token's key. The blocks are drawn in step, but on a GPU each goes at its own speed."
    )
    return Picture.of(
        Scene(WIDTH, bottom, shapes + key, caption, frames, min(2, len(frames) // 2)).when_narrow(
            band(28, TOP + SIDE + 8, kept(MARGIN, LEFT), squeezed(LEFT, LEFT + SIDE + 1)), *notes
        )
    ).shown()
