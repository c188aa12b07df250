"""Break one message of a right schedule. The blame falls on that message, or the fault says only what is certain."""

import random
import re
from collections import Counter

import pytest

from gpucourse.collectives import Schedule, Transfer, allreduce_by_levels, schedule
from gpucourse.collectives.operators import OPERATORS
from gpucourse.collectives.verifier import first_fault

ALGORITHMS = ["ring", "hdr", "nhr", "nb", "pipeline", "tree", "pairwise", "bruck"]
BREAKS = ["drop", "reduce", "dst", "src", "chunk"]
CURE = re.compile("use reduce=|makes the schedule right", re.IGNORECASE)


def butterfly(p):
    gaps = [2**k for k in range(p.bit_length() - 1)]
    return Schedule("allreduce", p, [[Transfer(r, r ^ gap, range(p), True) for r in range(p)] for gap in gaps])


def two_levels():
    steps = [
        [Transfer(r, r ^ 1, [1 - r % 2], True) for r in range(4)],
        [Transfer(r, r ^ 2, [r % 2], True) for r in range(4)],
        [Transfer(r, r ^ 1, [r % 2]) for r in range(4)],
    ]
    return Schedule("allreduce", 4, steps, chunks=2, levels=(2, 2))


def right_schedules(sizes):
    yield from [butterfly(4), butterfly(8), two_levels(), allreduce_by_levels((2, 3))]
    for name, kind in OPERATORS.items():
        for algorithm in ALGORITHMS:
            for p in sizes:
                counts = range(1, p + 1) if kind.uneven else None
                try:
                    yield schedule(name, algorithm, p, root=p // 2 if kind.rooted else 0, counts=counts)
                except ValueError:  # that algorithm does not perform that operator
                    break


def replaced(s, number, old, new):
    steps = [list(step) for step in s.steps]
    if old:
        steps[number - 1].remove(old)
    if new:
        steps[number - 1].append(new)
    return Schedule(s.operator, s.ranks, steps, root=s.root, counts=s.counts, chunks=s.chunks)


def broken_forms(s, t, how):
    others = [rank for rank in range(s.ranks) if rank not in (t.src, t.dst)]
    if how == "drop":
        return [None]
    if how == "reduce":
        return [t._replace(reduce=not t.reduce)]
    if how == "chunk":
        absent = [chunk for chunk in range(s.chunks) if chunk not in t.chunks]
        return [t._replace(chunks=tuple(sorted({*t.chunks, new} - {old}))) for old in t.chunks for new in absent]
    return [t._replace(**{how: rank}) for rank in others]


def parsed(text):
    src, dst, sign, chunks = re.fullmatch(r"(\d+)→(\d+):(\+?)(.*)", text).groups()
    return Transfer(int(src), int(dst), tuple(map(int, chunks.split(","))), bool(sign))


def cured(s, fault):
    """Do what the message says."""
    quoted = [parsed(text) for text in re.findall("`(.*?)`", fault.message)]
    if not quoted:
        return replaced(s, fault.step, fault.transfer, fault.transfer._replace(reduce="reduce=True" in fault.message))
    assert f"in step {fault.step}" in fault.message
    return replaced(s, fault.step, fault.transfer, None if "leave out" in fault.message else quoted[0])


def blame_for(s, number, old, new):
    broken = replaced(s, number, old, new)
    fault = first_fault(broken)
    if fault is None:
        return "harmless"
    story = f"{s.title}, step {number}, {old} became {new}: {fault.message}"
    if CURE.search(fault.message):
        assert first_fault(cured(broken, fault)) is None, story
        assert fault.transfer is None or (fault.step, fault.transfer) == (number, new), story
        if fault.transfer is None:
            assert fault.step == number, story
        return "exact"
    if fault.transfer is None:
        assert "ends with" in fault.message and "step" not in fault.message, story
        return "certain"
    assert fault.step >= number, story
    if fault.step > number:
        assert "an earlier one" in fault.message, story
    return "exact" if (fault.step, fault.transfer) == (number, new) else "certain"


def tally(sizes, tries):
    rng, found = random.Random(0), Counter()
    for s in right_schedules(sizes):
        messages = [(number, t) for number, step in enumerate(s.steps, 1) for t in step]
        for how in BREAKS:
            for number, old in rng.sample(messages, min(tries, len(messages))):
                if forms := broken_forms(s, old, how):
                    found[how, blame_for(s, number, old, rng.choice(forms))] += 1
    return found


@pytest.mark.parametrize(
    ("sizes", "tries"), [((2, 4, 5), 2), pytest.param((2, 3, 4, 5, 6, 7, 8), 12, marks=pytest.mark.exhaustive)]
)
def test_the_blame_falls_on_the_broken_message_or_is_only_what_is_certain(sizes, tries):
    found = tally(sizes, tries)
    exact, certain = (sum(found[how, blame] for how in BREAKS) for blame in ("exact", "certain"))
    assert found["reduce", "certain"] == 0 and exact > 3 * certain, found


@pytest.mark.parametrize("s", [two_levels(), butterfly(8)], ids=["two levels", "butterfly"])
def test_a_missing_reduce_is_found_in_its_own_step(s):
    for number, step in enumerate(s.steps, 1):
        if step[0].reduce:
            assert {blame_for(s, number, t, t._replace(reduce=False)) for t in step} == {"exact"}
            steps = [[t._replace(reduce=False) for t in own] if own is step else own for own in s.steps]
            fault = first_fault(Schedule("allreduce", s.ranks, steps, chunks=s.chunks))
            assert fault.step == number and "reduce=True" in fault.message


def test_a_ring_that_lacks_a_message_is_told_which():
    ring = schedule("allreduce", "ring", 4)
    for number, step in enumerate(ring.steps, 1):
        for t in step:
            assert f"`{t}` in step {number}." in first_fault(replaced(ring, number, t, None)).message


def test_a_schedule_that_is_too_large_to_search_gets_no_guess():
    ring = schedule("allreduce", "ring", 40)
    fault = first_fault(replaced(ring, 1, ring.steps[0][0], None))
    assert "still lacking the contribution of rank 0" in fault.message and not CURE.search(fault.message)
