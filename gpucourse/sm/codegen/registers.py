"""Count the values that are live at once. Where they do not fit, keep the ones needed last in local memory."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from gpucourse.sm.codegen.instructions import Pending


def max_live_words(instructions: list[Pending]) -> int:
    """In registers of four bytes."""
    last_use = {producer: index for index, pending in enumerate(instructions) for producer in pending.producers}
    changes = np.zeros(len(instructions) + 1, np.int64)
    for index, pending in enumerate(instructions):
        if pending in last_use:
            changes[index] += pending.words
            changes[last_use[pending]] -= pending.words
    return int(changes.cumsum().max())


def with_spills(instructions: list[Pending], room: int) -> list[Pending]:
    """Belady's rule: the value that is needed last makes room. A spill is an access of size 0."""
    uses: defaultdict[Pending, list[int]] = defaultdict(list)  # the next one is last
    for index in reversed(range(len(instructions))):
        for producer in set(instructions[index].producers):
            uses[producer].append(index)
    held: dict[Pending, Pending] = {}  # for each value in a register, the instruction that put it there
    stored: set[Pending] = set()
    program = []

    def transfer(kind: str, value: Pending, beside: Pending) -> Pending:
        producers = (held[value],) if kind == "store" else ()
        spill = replace(beside, kind=kind, slots=value.words, producers=producers, size=0, words=0)
        program.append(spill)
        return spill

    for pending in instructions:
        for value in pending.producers:
            if value not in held:
                held[value] = transfer("load", value, pending)
        emitted = replace(pending, producers=tuple([held[value] for value in pending.producers]))
        program.append(emitted)
        for value in set(pending.producers):
            uses[value].pop()
            if not uses[value]:
                del held[value]
        if uses[pending]:
            held[pending] = emitted
        while sum([value.words for value in held]) > room:
            value = max((value for value in held if value.words), key=lambda value: uses[value][-1])
            if value not in stored:
                stored.add(value)
                transfer("store", value, pending)
            del held[value]
    return program
