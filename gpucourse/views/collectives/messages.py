"""How a step's messages look and read, in every view of a schedule."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from gpucourse.collectives import Cluster, Schedule, Transfer
from gpucourse.collectives.costs import ILLUSTRATIVE
from gpucourse.collectives.verifier import Fault, first_fault
from gpucourse.text.language import joined, tr, tr_as, tr_count
from gpucourse.text.spelling import whole_number
from gpucourse.views.canvas.scene import Shape, Swatch, Text, clipped, line_swatch, swatch
from gpucourse.views.canvas.style import BLUE, GREEN, GREY, INK, MARGIN, PURPLE, RED, RULE

MAX_LISTED, LINE = 128, 15


class Spotlight(NamedTuple):
    """The rank or the chunk that the reader follows, and the schedule's first fault."""

    schedule: Schedule
    rank: int | None = None
    chunk: int | None = None
    fault: Fault | None = None

    @classmethod
    def on(cls, schedule: Schedule, rank: int | None, chunk: int | None) -> "Spotlight":
        rank = None if rank is None else whole_number(rank, "rank", 0, schedule.ranks - 1)
        chunk = None if chunk is None else whole_number(chunk, "chunk", 0, schedule.chunks - 1)
        return cls(schedule, rank, chunk, first_fault(schedule))

    def follows(self, transfer: Transfer) -> bool:
        return self.rank in (None, transfer.src, transfer.dst) and self.chunk in (None, *transfer.chunks)

    def is_faulty(self, number: int, transfer: Transfer) -> bool:
        return self.fault is not None and (self.fault.step, self.fault.transfer) == (number, transfer)

    def color(self, number: int, transfer: Transfer) -> str:
        if self.is_faulty(number, transfer):
            return RED
        if not self.follows(transfer):
            return RULE
        if self.leaves_its_group(transfer):
            return PURPLE
        return BLUE if transfer.reduce else GREEN

    def leaves_its_group(self, transfer: Transfer) -> bool:
        levels = self.schedule.levels
        if not grouped(self.schedule):
            return False
        return Cluster(levels, [ILLUSTRATIVE] * len(levels)).level_between(transfer.src, transfer.dst) > 0

    def key(self, in_a_table: bool) -> list[tuple[Swatch, str]]:
        """A table has marks where a circle has arrows."""
        colors = []
        if self.schedule.kind.reduces:
            colors.append((BLUE, tr("combine (+)")))
        colors.append((GREEN, tr_as("a message that is not summed", "copy")))
        if grouped(self.schedule):
            colors.append((PURPLE, tr("to another group")))
        if self.rank is not None or self.chunk is not None:
            colors.append((RULE, tr("not followed")))
        if self.fault is not None:
            colors.append((RED, tr("at fault")))
        return [
            (swatch(color) if in_a_table else line_swatch(color, arrow=True, dashed=color == GREEN), meaning)
            for color, meaning in colors
        ]

    @property
    def opening_step(self) -> int:
        if self.fault:
            return self.fault.step
        return next((number for number, step in enumerate(self.schedule.steps, 1) if any(map(self.follows, step))), 0)

    def sentence(self, number: int) -> str:
        schedule = self.schedule
        if self.fault and self.fault.step == number:
            return self.fault.message
        if not number:
            return {
                "all": tr("At the start, every rank holds a whole vector of its own."),
                "own": tr("At the start, each rank holds only its own chunk."),
                "root": tr("At the start, only rank {root}, the root, holds anything.", root=schedule.root),
                "sender": tr("At the start, each rank holds one part for every rank."),
            }[schedule.kind.before]
        step, steps = schedule.steps[number - 1], len(schedule.steps)
        transfer = next(filter(self.follows, step), None)
        if transfer is None:
            return (
                tr("Step {number} of {steps}: nothing that you follow is sent.", number=number, steps=steps)
                if step
                else tr("Step {number} of {steps}: nothing is sent.", number=number, steps=steps)
            )
        chunks, count = chunk_list(schedule, transfer.chunks), len(transfer.chunks)
        fields = {"number": number, "steps": steps, "src": transfer.src, "dst": transfer.dst, "chunks": chunks}
        if transfer.reduce:
            sent = tr_count(
                "Step {number} of {steps}: rank {src} sends chunk {chunks} to rank {dst}, which adds it to its own.",
                "Step {number} of {steps}: rank {src} sends chunks {chunks} to rank {dst}, which adds them to its own.",
                count,
                **fields,
            )
        else:
            sent = tr_count(
                "Step {number} of {steps}: rank {src} sends chunk {chunks} to rank {dst}, which keeps a copy.",
                "Step {number} of {steps}: rank {src} sends chunks {chunks} to rank {dst}, which keeps a copy.",
                count,
                **fields,
            )
        return joined([sent, tr("Messages in this step: {count}.", count=len(step))])


def grouped(schedule: Schedule) -> bool:
    return 1 < schedule.levels[0] < schedule.ranks


def chunk_list(schedule: Schedule, chunks: Sequence[int]) -> str:
    gaps = {later - earlier for earlier, later in pairwise(chunks)}
    if len(gaps) == 1 and schedule.kind.before != "sender":
        if gaps == {1} and len(chunks) > 2:
            return f"{chunks[0]}–{chunks[-1]}"
        if len(chunks) > 4:
            return f"{chunks[0]}, {chunks[1]}, …, {chunks[-1]}"
    return ", ".join(map(schedule.chunk_name, chunks))


def _cut(text: str, width: float) -> str:
    """Between two chunks, since half a number would read as another."""
    short = clipped(text, width, 11)
    return text if short == text else f"{short.rpartition(' ')[0]} …"


class ListedMessage(NamedTuple):
    text: str
    is_faulty: bool = False

    def drawn(self, x: float, y: float, width: float) -> Text:
        if self.is_faulty:
            return Text(x, y, f"{_cut(self.text, width - 14)} ✗", 11, color=RED, font="code")
        return Text(x, y, _cut(self.text, width), 11, color=INK, font="code")


def _listed(light: Spotlight, number: int, step: Sequence[Transfer]) -> list[ListedMessage]:
    messages = []
    for transfer in step:
        is_faulty = light.is_faulty(number, transfer)
        if is_faulty or light.follows(transfer):
            sign = "+" if transfer.reduce else ""
            chunks = chunk_list(light.schedule, transfer.chunks)
            messages.append(ListedMessage(f"{transfer.src} → {transfer.dst}: {sign}{chunks}", is_faulty))
    return messages


def message_lists(light: Spotlight, top: float, width: float) -> tuple[list[list[Shape]], float]:
    """For the start and for each step, its messages in columns. Also return where the longest list ends."""
    steps = [_listed(light, number, step) for number, step in enumerate(light.schedule.steps, 1)]
    room = width - 2 * MARGIN
    longest = max((len(message.text) for messages in steps for message in messages), default=1)
    pitch = min(room / 2, 18 + 6.7 * longest)
    columns = int(room // pitch)
    lists: list[list[Shape]] = [[]]
    for messages in steps:
        title = tr("sender → receiver: chunks")
        shown = messages
        if len(messages) > MAX_LISTED:
            faulty_first = sorted(messages, key=lambda message: not message.is_faulty)
            shown = faulty_first[:MAX_LISTED]
            title = tr(
                "sender → receiver: chunks. Only {listed} of the {total:,} messages are listed; rank= lists one rank's.",
                listed=MAX_LISTED,
                total=len(messages),
            )
        shapes: list[Shape] = [Text(MARGIN, top + 8, title, 10, color=GREY)]
        for index, message in enumerate(shown):
            row, column = divmod(index, columns)
            shapes.append(message.drawn(MARGIN + column * pitch, top + 24 + row * LINE, pitch - 3))
        lists.append(shapes)
    most_listed = min(MAX_LISTED, max(map(len, steps), default=0))
    rows = math.ceil(most_listed / columns)
    return lists, top + 22 + rows * LINE
