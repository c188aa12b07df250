"""Who talks to whom: a small picture for each step, or for each run of steps that are alike."""

from gpucourse.collectives import Schedule
from gpucourse.text.language import joined, tr
from gpucourse.views.canvas.bands import Band, band, kept
from gpucourse.views.canvas.scene import Scene, Shape, Text, legend, moved
from gpucourse.views.canvas.style import GREY, MARGIN, WIDTH
from gpucourse.views.collectives import overviews
from gpucourse.views.collectives.messages import Spotlight
from gpucourse.views.collectives.rank_circle import is_tangled, who_sends_to_whom

MAX_PICTURES, MAX_LARGE_PICTURES = 24, 8
HALF = WIDTH / 2 - 2 * MARGIN  # two schedules that need no more than this fit side by side


def scene(schedule: Schedule, rank: int | None = None, chunk: int | None = None) -> Scene:
    if schedule.ranks > overviews.MAX_RANKS:
        return overviews.message_sizes(schedule, rank, chunk)
    light = Spotlight.on(schedule, rank, chunk)
    every_step = [range(number, number + 1) for number in range(1, len(schedule.steps) + 1)]
    runs = overviews.alike_steps(schedule) if chunk is None and not light.fault else every_step
    is_large = is_tangled(schedule, HALF / 3) and len(runs) <= MAX_LARGE_PICTURES
    in_a_half = 2 if is_large else 3
    side, per_row = HALF / in_a_half, 2 * in_a_half
    width = WIDTH / 2 if len(runs) <= in_a_half else WIDTH
    stacked = in_a_half - 1  # side by side in the narrow layout
    bands: list[Band] = []
    shapes: list[Shape] = [overviews.heading_of(schedule, width)]
    bottom = 36.0
    whole = schedule.ranks if schedule.kind.before == "sender" else schedule.chunks
    for index, steps in enumerate(runs[:MAX_PICTURES]):
        row, column = divmod(index, per_row)
        x, y = MARGIN + column * side, 36 + row * (side + 34)
        largest = max((len(transfer.chunks) for transfer in schedule.steps[steps[0] - 1]), default=0)
        shapes.append(Text(x + side / 2, y + 8, overviews.step_names(steps), 11, "middle", font="bold"))
        shapes += moved(who_sends_to_whom(light, steps[0], side), x, y + 12)
        share = (
            tr("the whole vector")
            if largest == whole
            else tr("{part}/{whole} of the vector", part=largest, whole=whole)
        )
        shapes.append(Text(x + side / 2, y + side + 16, share, 11, "middle", GREY))
        bottom = y + side + 28
        if column % stacked == 0:
            bands.append(band(y - 4, bottom, kept(x, x + stacked * side)))
    key, height = legend(bottom, light.key(is_tangled(schedule, side)), width)
    caption = [tr("Under each step is the size of its largest message.")]
    if is_tangled(schedule, side):
        caption.append(tr("In each table, a row is a sender and a column is a receiver."))
    if len(runs) > MAX_PICTURES:
        caption.append(tr("The pictures stop at step {step}.", step=runs[MAX_PICTURES - 1][-1]))
    return Scene(width, height, shapes + key, joined(caption)).when_narrow(*bands)
