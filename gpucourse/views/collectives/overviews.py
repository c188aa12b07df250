"""Schedules that are too large for a grid of chunks."""

from gpucourse.collectives import Schedule
from gpucourse.collectives.verifier import Fault
from gpucourse.text.language import joined, tr, tr_as
from gpucourse.text.spelling import counted
from gpucourse.views.canvas.bands import band, flowing, kept, plot
from gpucourse.views.canvas.scene import Box, Scene, Shape, Slide, Text, heading, labelled, legend, moved, swatch
from gpucourse.views.canvas.style import BLUE, GREEN, GREY, MARGIN, WIDTH, tint
from gpucourse.views.collectives.messages import Spotlight, message_lists
from gpucourse.views.collectives.rank_circle import is_tangled, who_sends_to_whom

MAX_RANKS, MAX_STEPS = 64, 128
TOP, SIDE, SMALL, MAX_SMALL = 62, 360, 112, 12


def heading_of(schedule: Schedule, width: float = WIDTH) -> Text:
    return heading(labelled(schedule.title, counted(len(schedule.steps), "step")), width)


def step_name(number: int) -> str:
    return tr("step {number}", number=number) if number else tr("at the start")


def tables(light: Spotlight) -> Scene:
    """This step's table of who sends to whom, beside small ones of the steps that differ."""
    schedule = light.schedule
    shapes: list[Shape] = [heading_of(schedule)]
    runs = alike_steps(schedule)
    for index, steps in enumerate(runs[:MAX_SMALL]):
        row, column = divmod(index, 4)
        x, y = SIDE + 36 + column * SMALL, 40 + row * (SMALL + 12)
        shapes += [
            Text(x + 8, y + 2, step_names(steps), 10, color=GREY),
            *moved(who_sends_to_whom(light, steps[0], SMALL), x, y + 2),
        ]
    lists, bottom = message_lists(light, 56 + SIDE, WIDTH)
    key, height = legend(bottom, light.key(is_tangled(schedule, SIDE)))
    bands = [
        band(28, 56 + SIDE, kept(MARGIN / 2, SIDE + MARGIN)),
        flowing(56 + SIDE, 72 + SIDE),
        flowing(72 + SIDE, bottom),
    ]
    for first in range(0, min(len(runs), MAX_SMALL), 2):
        row, column = divmod(first, 4)
        x, y = SIDE + 36 + column * SMALL, 34 + row * (SMALL + 12)
        bands.append(band(y, y + SMALL + 12, kept(x, x + 2 * SMALL)))
    frames = [
        Slide(
            light.sentence(number),
            [
                Text(MARGIN, 42, step_name(number), 12, color=GREY),
                *moved(who_sends_to_whom(light, number, SIDE), MARGIN, 48),
                *lists[number],
            ],
        )
        for number in range(len(schedule.steps) + 1)
    ]
    caption = [tr("Who sends to whom in each step. To follow one rank or one chunk, add rank= or chunk=.")]
    if len(runs) > MAX_SMALL:
        caption.append(tr("The small pictures stop at step {step}.", step=runs[MAX_SMALL - 1][-1]))
    return Scene(WIDTH, height, shapes + key, joined(caption), frames, light.opening_step).when_narrow(*bands)


def alike_steps(schedule: Schedule) -> list[range]:
    """Runs of steps with the same partners and the same sizes, numbered from 1."""
    runs: list[range] = []
    previous = None
    for number, step in enumerate(schedule.steps, 1):
        pattern = {(t.src, t.dst, len(t.chunks), t.reduce) for t in step}
        if pattern == previous:
            runs[-1] = range(runs[-1].start, number + 1)
        else:
            runs.append(range(number, number + 1))
        previous = pattern
    return runs


def step_names(steps: range) -> str:
    return step_name(steps[0]) if len(steps) == 1 else tr("steps {first} to {last}", first=steps[0], last=steps[-1])


def message_sizes(schedule: Schedule, rank: int | None, chunk: int | None, fault: Fault | None = None) -> Scene:
    """Too large even for that: chart how much of the vector the largest message of each step carries."""
    if rank is not None or chunk is not None:
        raise ValueError(
            tr(
                "A rank or a chunk can be followed for up to {ranks} ranks and {steps} steps. Leave rank= and "
                "chunk= out, or draw a smaller schedule.",
                ranks=MAX_RANKS,
                steps=MAX_STEPS,
            )
        )
    whole = schedule.ranks if schedule.kind.before == "sender" else schedule.chunks
    largest = [max((len(t.chunks) for t in step), default=0) / whole for step in schedule.steps]
    reducing = [any(t.reduce for t in step) for step in schedule.steps]
    left, height = 70, 130
    tallest = max(largest, default=1) or 1
    width = (WIDTH - left - MARGIN) / max(len(largest), 12)
    shapes: list[Shape] = [heading_of(schedule)]
    shapes.append(
        Text(MARGIN, 40, tr("The largest message of each step, as a share of the whole vector"), 11, color=GREY)
    )
    for number, (share, reduce) in enumerate(zip(largest, reducing, strict=True)):
        bar = height * share / tallest
        fill = BLUE if reduce else tint(GREEN, 0.45)
        gap = 1 if width > 4 else 0
        shapes.append(Box(left + number * width, TOP + height - bar, width - gap, bar, fill, hatched=not reduce))
    shapes += [Text(left - 8, TOP, f"{100 * tallest:.3g}%", 11, "end"), Text(left - 8, TOP + height, "0", 11, "end")]
    shapes.append(Text(left, TOP + height + 12, step_name(1), 11, color=GREY))
    if len(largest) > 1:
        shapes.append(Text(left + len(largest) * width, TOP + height + 12, f"{len(largest):,}", 11, "end", GREY))
    key, bottom = legend(
        TOP + height + 26,
        [
            (swatch(BLUE), tr("combine")),
            (swatch(tint(GREEN, 0.45), hatched=True), tr_as("a message that is not summed", "copy")),
        ],
    )
    messages = counted(sum(map(len, schedule.steps)), "message")
    caption = tr(
        "{messages} in all. Who sends to whom is drawn for up to {ranks} ranks and {steps} steps.",
        messages=messages,
        ranks=MAX_RANKS,
        steps=MAX_STEPS,
    )
    if fault:
        caption = joined([caption, fault.message])
    return Scene(WIDTH, bottom, shapes + key, caption).when_narrow(flowing(28, 50), plot(50, TOP + height + 24, left))
