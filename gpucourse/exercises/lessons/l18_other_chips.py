"""Exercises of lesson 18."""

from collections.abc import Iterator, Set
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.random import Generator

from gpucourse.accelerators import Core, export, fuse, systolic
from gpucourse.accelerators.cores import UNITS
from gpucourse.accelerators.operands import Array
from gpucourse.exercises.calling import AnswerFailed, apply
from gpucourse.exercises.comparing import brief, difference
from gpucourse.exercises.core_programs import record, replay
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.results import Outcome, Verdict, wrong
from gpucourse.exercises.setting import exercise, function_exercise
from gpucourse.exercises.verdict_texts import Said
from gpucourse.text.language import tr
from gpucourse.text.spelling import counted

MIN_BUSY = 0.7


def feeds(rng: Generator) -> Iterator[tuple[tuple[Array], Array]]:
    """The right feed is what the left edge of the array really took."""
    for m, k in [(2, 3), (4, 2), (3, 3), (1, 4), (6, 5), (3, 1)]:
        x = rng.permutation(m * k).reshape(m, k) + 1
        moments = systolic(x, np.ones((k, k), int)).moments
        yield (x,), np.array([moment.cells.values[:, 0] for moment in moments if 0 <= moment.tick < m + k - 1])


def same_feed(found: Any, expected: Array, arguments: tuple[Any, ...]) -> str | None:
    fault = difference(found, expected)
    if not fault or not isinstance(found, np.ndarray) or found.shape != expected.shape:
        return fault
    cycle, row = np.argwhere(found != expected)[0]
    return tr(
        "In cycle {cycle}, row {row} of the cells gets {found}, but needs {expected}.",
        cycle=cycle,
        row=row,
        found=brief(found[cycle, row]),
        expected=expected[cycle, row],
    )


def judge_overlap(answer: Any, rng: Generator) -> Outcome:
    cores = []
    for size in (4096, 5121):  # the second leaves a last tile of one value
        a, b = rng.uniform(1, 2, (2, size)).astype(np.float32)
        out, expected = np.full(size, np.nan, np.float32), a * b
        given = counted(size, "value")
        try:
            capacities, commands, (_, _, out) = apply(answer, record, a, b, out)
        except AnswerFailed as failure:
            return wrong(failure.args[0])
        core = replay(capacities, commands, [a, b, np.empty_like(a)])
        if (bad := np.flatnonzero(~np.isclose(out, expected))).size:
            i = bad[0]
            fault = tr(
                "`out[{i}]` is {found:.4g}, and should be {expected:.4g}.", i=i, found=out[i], expected=expected[i]
            )
            return wrong(Said.WRONG_RESULT(given=given, fault=fault))
        done = [sum(each.values for each in core.instructions if each.unit == unit) for unit in UNITS]
        if done != [2 * size, size, size]:
            fault = tr("The core must copy in, multiply and copy out each value exactly once.")
            return wrong(Said.WRONG_RESULT(given=given, fault=fault))
        cores.append(core)
    slowest = min(cores, key=Core.utilization)
    busy = slowest.utilization()
    cost = tr(
        "The vector unit is busy in {busy:.1%} of the cycles, and must reach {least:.0%}.", busy=busy, least=MIN_BUSY
    )
    verdicts = [Verdict("values", True, Said.RIGHT_ON_ALL(count=len(cores))), Verdict("cost", busy >= MIN_BUSY, cost)]
    return Outcome(verdicts, partial(_draw, slowest))


def _draw(core: Core) -> Any:
    return import_module("gpucourse.views.dispatch").draw(core)  # only now, since it loads matplotlib


def _skip_connection(x: Any, w: Any) -> Any:
    h = x @ w
    return np.tanh(h) @ w + h


def _centred(x: Any, w: Any) -> Any:
    h = np.exp(x @ w)
    return (h * h).sum(axis=1, keepdims=True) - np.sqrt(h)


def _gated(x: Any, w: Any) -> Any:
    h = x @ w + 1
    return (h * np.tanh(h)) @ w


def _long_skip(x: Any, w: Any) -> Any:
    h = 2 * x
    return (np.tanh(h) @ w) @ w - h


def fused_graphs(rng: Generator) -> Iterator[tuple[tuple[Any, ...], set[str]]]:
    for model in [_skip_connection, _gated, _centred, _long_skip]:
        graph = export(model, x=rng.random((4, 3)), w=rng.random((3, 3)))
        for each in (fuse(graph), graph):
            stored = {name for traffic in each.run().traffic for name in traffic.stored}
            yield ([list(kernel) for kernel in each.kernels], each.output), stored


def same_names(found: Any, expected: set[str], arguments: tuple[Any, ...]) -> str | None:
    if not isinstance(found, Set | list | tuple | np.ndarray) or not all(isinstance(name, str) for name in found):
        return tr("It returns {found}, and should return a set of names.", found=brief(found))
    if missing := sorted(expected - set(found)):
        return tr("`{name}` is needed after its kernel has ended, but it is not stored.", name=missing[0])
    if extra := sorted(set(found) - expected):
        return tr("`{name}` does not need to be stored.", name=extra[0])
    return None


EXERCISES = (
    function_exercise(
        "18-feed",
        answer="feed",
        compare=same_feed,
        starter=cell("""
            def feed(x):
                ...  # your code here
        """),
        solution=cell("""
            def feed(x):
                m, k = x.shape
                entering = np.zeros((m + k - 1, k), x.dtype)
                for row in range(k):
                    entering[row : row + m, row] = x[:, row]
                return entering
        """),
        explanation="A sum needs `row` cycles to come down to a row of cells, so that row's column of `x` starts "
        "that many cycles later.",
        hints=(
            "Play the first picture, and watch the left column of cells. Which values of `x` does the second row get?",
            "Row `r` of the cells gets column `r` of `x`, starting in cycle `r`. When does the last row get its last value?",
        ),
    )(feeds),
    exercise(
        "18-overlap",
        answer="multiply_on_core",
        starter=cell("""
            def multiply_on_core(core, a, b, out):
                left, right = core.buffer(512), core.buffer(512)
                for start in range(0, out.size, 512):
                    part = slice(start, start + 512)
                    core.copy_in(left, a[part])
                    core.copy_in(right, b[part])
                    core.compute(np.multiply, left, right)
                    core.copy_out(out[part], left)
        """),
        solution=cell("""
            def multiply_on_core(core, a, b, out):
                pairs = [(core.buffer(256), core.buffer(256)), (core.buffer(256), core.buffer(256))]
                for number, start in enumerate(range(0, out.size, 256)):
                    left, right = pairs[number % 2]
                    part = slice(start, start + 256)
                    core.copy_in(left, a[part])
                    core.copy_in(right, b[part])
                    core.compute(np.multiply, left, right)
                    core.copy_out(out[part], left)
        """),
        explanation="Each input needs two buffers. The four must share the core's memory, so the tiles are half as long.",
        hints=(
            "While the vector unit uses `left` and `right`, where can the next tiles of `a` and `b` go?",
            "Use two pairs of buffers in turn. Four buffers must fit in 4,096 bytes.",
        ),
    )(judge_overlap),
    function_exercise(
        "18-stores",
        answer="must_store",
        compare=same_names,
        starter=cell("""
            def must_store(kernels, result):
                return {kernel[-1].output for kernel in kernels}
        """),
        solution=cell("""
            def must_store(kernels, result):
                stored = {result}
                for kernel in kernels:
                    own = {node.output for node in kernel}
                    for other in kernels:
                        if other is not kernel:
                            stored |= own & {name for node in other for name in node.inputs}
                return stored
        """),
        explanation="What is on the chip is lost when a kernel ends, so every tensor that another kernel reads is stored.",
        hints=(
            "Draw the fused graph of a model that uses one tensor twice. Where do the arrows through global memory begin?",
            "Store the result, and each tensor that one kernel computes and a different kernel reads.",
        ),
    )(fused_graphs),
)
