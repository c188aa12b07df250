"""Exercises of lesson 16."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from numpy.random import Generator

from gpucourse.collectives import Cluster, Link, Schedule, allreduce_by_levels, hccl, schedule
from gpucourse.collectives.verifier import first_fault
from gpucourse.exercises.calling import AnswerFailed, call_answer
from gpucourse.exercises.comparing import brief
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.results import Outcome, Verdict, wrong
from gpucourse.exercises.schedule_judge import as_schedule
from gpucourse.exercises.setting import exercise, function_exercise, number_exercise
from gpucourse.exercises.verdict_texts import Said
from gpucourse.text.language import joined, later, tr
from gpucourse.text.spelling import commas
from gpucourse.views.dispatch import draw

FREE, PER_BYTE = Link(0, 0), Link(0, 1)
SLOW = Link(60e-6, 1 / 10e9)  # as in the lesson
ALGORITHMS = ["ring", "hdr", "nhr", "nb"]
WANTED = {"AllReduce": "nb", "Broadcast": "hdr", "AllGather": "nhr"}


def megabytes_between_superpods() -> float:
    return allreduce_by_levels((5, 2, 4), "ring", "ring").cost(100, Cluster((5, 2, 4), [FREE, FREE, PER_BYTE]))


def pipelines(rng: Generator) -> Iterator[tuple[tuple[int, float, float], float]]:
    for groups, low, high in [(4, 1, 5), (int(rng.integers(3, 9)), 9, 2), (2, 1, 3)]:
        inner, outer = low + int(rng.integers(0, 4)) / 4, high + int(rng.integers(0, 4)) / 4
        cluster = Cluster((2, groups), [Link(inner, 0), Link(outer, 0)])
        yield (groups, inner, outer), schedule("allgather", "pipeline", 2 * groups).cost(0, cluster)


def judge_setting(answer: object, rng: Generator) -> Outcome:
    if not isinstance(answer, str):
        return wrong(tr("The answer should be a string, not {answer}.", answer=brief(answer)))
    try:
        setting = hccl.parse_algo(answer)
    except ValueError as error:
        return wrong(str(error))
    for operator, wanted in WANTED.items():
        asked = setting.between_superpods(operator)
        found = hccl.select(operator, asked)
        if found.algorithm != wanted:
            titles = {"found": hccl.TITLES[found.algorithm], "wanted": hccl.TITLES[wanted]}
            fault = tr("{operator} gets {found}, and should get {wanted}.", operator=operator, **titles)
            unasked = tr("Your setting asks nothing for it at level2, the level between superpods.")
            return wrong(joined([fault, found.reason if asked else unasked]))
    return Outcome([Verdict("values", True, tr("Each operator gets the algorithm that was wanted."))])


def judge_two_levels(answer: object, rng: Generator) -> Outcome:
    try:
        s = as_schedule(
            answer if isinstance(answer, Schedule) else call_answer(answer), "allreduce", 4, chunks=2, levels=(2, 2)
        )
    except (AnswerFailed, TypeError, ValueError) as failure:
        return wrong(joined([tr("It should return a list of steps."), str(failure)]))
    fault = first_fault(s)
    values = Verdict("values", not fault, fault.message if fault else Said.ALL_RANKS_RIGHT())
    across = max(
        sum(len(t.chunks) for step in s.steps for t in step if t.src == rank and t.dst // 2 != rank // 2)
        for rank in range(4)
    )
    message = tr(
        "Steps: {steps}, against a target of at most 3. Chunks that one rank sends to the other server: {across}, "
        "against a target of at most 1.",
        steps=len(s.steps),
        across=across,
    )
    return Outcome([values, Verdict("cost", len(s.steps) <= 3 and across <= 1, message)], partial(draw, s, fault=fault))


def seconds_if_asked(operator: str, algorithm: str, mode: str, ranks: int, size: float) -> float:
    return schedule(operator, hccl.select(operator, algorithm, mode=mode).algorithm, ranks).cost(size, SLOW)


def jobs(rng: Generator) -> Iterator[tuple[tuple[str, str, int, float], float]]:
    for job in [
        ("broadcast", "single", 8, 1e3),
        ("broadcast", "graph", 8, 1e9),
        ("reduce", "single", 6, 1e6),
        ("reduce", "graph", 3, 1e8),
        ("allreduce", "graph", 12, 1e7),
        ("allgather", "single", 5, 1e4),
        ("scatter", "single", 7, 1e5),
    ]:
        yield job, min(seconds_if_asked(job[0], algorithm, *job[1:]) for algorithm in ALGORITHMS)


def fault_of_choice(found: object, least: float, job: tuple[Any, ...]) -> str | None:
    operator, mode, ranks, size = job
    try:
        asked = hccl.algorithm_name(found)
    except ValueError:
        return tr(
            "It returns {found}, and should return one of these: {names}.", found=brief(found), names=commas(ALGORITHMS)
        )
    if (runs := hccl.select(operator, asked, mode=mode).algorithm) != asked:
        return tr("It returns {asked!r}, but HCCL would run {runs!r} in its place.", asked=asked, runs=runs)
    seconds = seconds_if_asked(operator, asked, mode, ranks, size)
    if seconds <= least * 1.000001:
        return None
    return tr(
        "It returns {asked!r}, which takes {ratio:.2f} times as long as the best.", asked=asked, ratio=seconds / least
    )


EXERCISES = (
    number_exercise(
        "16-outer-bytes",
        answer="megabytes_out",
        starter="megabytes_out = ...  # a number",
        solution="megabytes_out = 15",
        explanation="After the two ReduceScatters each rank is responsible for a tenth, which is 10 MB. A ring "
        "AllReduce on 4 ranks sends 2 × 3/4 of that.",
        hints=(
            "How much of the vector is one rank still responsible for, after the inner two levels?",
            "It is a tenth. A ring AllReduce on p ranks sends 2(p − 1)/p times what it is given.",
        ),
        advice=later(
            "What part of the vector reaches the outer level? And how much of that does a rank send in each half of a ring?"
        ),
    )(megabytes_between_superpods),
    exercise(
        "16-two-levels",
        answer="two_levels",
        level="stretch",
        starter=cell("""
            def two_levels():
                ...  # your code here
        """),
        solution=cell("""
            def two_levels():
                p = 4
                return [
                    [Transfer(r, r ^ 1, [1 - r % 2], reduce=True) for r in range(p)],
                    [Transfer(r, r ^ 2, [r % 2], reduce=True) for r in range(p)],
                    [Transfer(r, r ^ 1, [r % 2]) for r in range(p)],
                ]
        """),
        explanation="The steps are a ReduceScatter inside each server, a swap of one chunk between the servers, and"
        " an AllGather inside each server. The swap is a whole AllReduce on two ranks, because both add"
        " what they get.",
        hints=(
            "Make even ranks responsible for chunk 0 and odd ranks for chunk 1. What must happen inside a server "
            "first?",
            "Give your neighbour its chunk. Then swap your own with rank `r ^ 2`, both adding. Then copy it to your neighbour.",
        ),
    )(judge_two_levels),
    function_exercise(
        "16-pipeline-time",
        answer="pipeline_time",
        starter=cell("""
            def pipeline_time(groups, inner, outer):
                ...  # your code here
        """),
        solution=cell("""
            def pipeline_time(groups, inner, outer):
                return (groups - 1) * max(inner, outer) + inner
        """),
        explanation="In every step except the last, both levels work, and the slower one sets the time. The last "
        "step uses only the inner links.",
        hints=(
            "Look at the picture: how many steps use both levels, and how long is such a step?",
            "`groups - 1` steps take as long as the slower level. One more step uses only the inner links.",
        ),
    )(pipelines),
    function_exercise(
        "16-choose",
        answer="choose_algorithm",
        starter=cell("""
            def choose_algorithm(operator, mode, ranks, size):
                return "nhr"
        """),
        solution=cell("""
            def choose_algorithm(operator, mode, ranks, size):
                names = ["ring", "hdr", "nhr", "nb"]
                offered = [name for name in names if hccl.select(operator, name, mode=mode).algorithm == name]
                return min(offered, key=lambda name: schedule(operator, name, ranks).cost(size, slow))
        """),
        explanation="First ask what HCCL would really run, and only then compare times. No algorithm is the fastest"
        " for every job.",
        hints=(
            "`hccl.select(operator, name, mode=mode).algorithm` says what runs if you ask for `name`. Keep the "
            "names that run as asked.",
            "Among those, take the one with the least `schedule(operator, name, ranks).cost(size, slow)`.",
        ),
        compare=fault_of_choice,
    )(jobs),
    exercise(
        "16-setting",
        answer="setting",
        replaced_by="16-choose",
        starter="setting = ...  # a string",
        solution='setting = "allreduce=level0:NA;level2:NB/broadcast=level0:NA;level2:H-D_R"',
        explanation="The two forms cannot be mixed, so each operator that matters gets an entry. The rest stay automatic.",
        hints=(
            "You need the per-operator form, with `/` between the entries. Which level is between superpods?",
            "Level 2. HCCL is strict about case: `allreduce`, `broadcast`, `NB`, `H-D_R`.",
        ),
    )(judge_setting),
)
