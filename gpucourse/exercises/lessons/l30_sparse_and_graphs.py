"""Exercises of lesson 30."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gpucourse.exercises.budgets import Budget, load_requests_of, loads_per_thread
from gpucourse.exercises.budgets.programs import ProgramBudget, launches
from gpucourse.exercises.cases import Case, HostCase, blocks_for, floats, junk
from gpucourse.exercises.comparing import brief
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.focus import Focus
from gpucourse.exercises.kernel_judge import KernelJudge
from gpucourse.exercises.setting import exercise, function_exercise, host_exercise, kernel_exercise
from gpucourse.simt import Trace
from gpucourse.text.language import later, tr
from gpucourse.views import Picture
from gpucourse.views.dispatch import draw

Indices = NDArray[np.int32]

THREADS, WARP_SIZE, LANES_A_ROW = 128, 32, 8
ELL_SLOT_BYTES, COO_ENTRY_BYTES = 8, 12
UNREACHED = -1
HUB_DEGREE = 200
MAX_LOADS_A_THREAD = 150  # eight lanes for a vertex are enough, even if they load its bounds in every iteration
INDICES_A_SECTOR = 8
# What a search may touch: whole arrays that it fills, and sectors for each vertex that it reaches and each of its edges.
MAX_FILLS, MAX_SECTORS_A_VERTEX, MAX_SECTORS_AN_EDGE = 3, 8, 2


def starts_of(lengths: Any) -> Indices:
    return np.append(0, np.cumsum(lengths)).astype(np.int32)


def hybrid_bytes(lengths: NDArray[Any], width: int) -> int:
    return ELL_SLOT_BYTES * width * len(lengths) + COO_ENTRY_BYTES * int(np.maximum(lengths - width, 0).sum())


def row_lengths(rng: Generator) -> Iterator[tuple[tuple[NDArray[Any]], int]]:
    for lengths in [
        np.append(rng.integers(3, 30, 40), 900),
        np.full(10, 7),
        np.array([0, 0, 50, 0, 3]),
        np.array([0, 0, 30, 30, 30]),
        np.array([5]),
        np.zeros(4, int),
        rng.permutation(100),
    ]:
        yield (lengths,), min(hybrid_bytes(lengths, width) for width in range(lengths.max() + 1))


def fault_of_width(found: Any, least: int, arguments: tuple[NDArray[Any]]) -> str | None:
    """Several widths can be equally good."""
    if not isinstance(found, Real) or not float(found).is_integer() or float(found) < 0:
        return tr("It should return a whole number, 0 or more, not {found}.", found=brief(found))
    width = int(float(found))
    size = hybrid_bytes(arguments[0], width)
    if size > least:
        return tr(
            "A width of {width} takes {size:,} bytes. The best takes {least:,}.", width=width, size=size, least=least
        )
    return None


def loads_of(name: str, array: int, target: int, advice: str, rule: str) -> Budget:
    """It counts the loads of one array, so its verdict names that array."""
    budget = loads_per_thread("global", target, advice, rule, array)
    return replace(budget, what=tr("Loads of `{name}` by the busiest thread", name=name))


def matrices(rng: Generator) -> Iterator[Case]:
    ragged, skewed = rng.integers(0, 17, 70), rng.integers(0, 5, 33)
    ragged[[0, 9, 10, -1]] = 0, 0, 0, 11
    skewed[[5, -1]] = 150, 0
    for lengths in [ragged, np.array([9]), skewed, np.full(32, 8)]:
        rows, starts, x = len(lengths), starts_of(lengths), floats(rng, 50)
        columns, values = rng.integers(0, x.size, starts[-1], np.int32), floats(rng, starts[-1])
        y = np.bincount(np.repeat(np.arange(rows), lengths), values * x[columns], rows).astype(np.float32)
        iterations = [blocks_for(int(length), LANES_A_ROW) for length in lengths]
        rows_a_warp = WARP_SIZE // LANES_A_ROW
        requests = sum(max(iterations[first : first + rows_a_warp]) for first in range(0, rows, rows_a_warp))
        budgets = [
            loads_of(
                "values",
                2,
                max(iterations),
                later("Let 8 lanes share each row."),
                "No thread loads more `values` than an eighth of the longest row, rounded up.",
            ),
            load_requests_of(
                2,
                2 * requests,
                later("Let each warp work on 4 rows at the same time."),
                "The four rows of a warp load their `values` together, in at most twice the fewest possible requests.",
            ),
        ]
        arguments = {"starts": starts, "columns": columns, "values": values, "x": x, "y": junk(rows)}
        yield Case(blocks_for(LANES_A_ROW * rows, THREADS), THREADS, arguments, {"y": y}, budgets)


class Adjacency(NamedTuple):
    """A directed graph, in CSR."""

    starts: Indices
    neighbours: Indices

    @classmethod
    def of(cls, lists: Sequence[Any]) -> "Adjacency":
        return cls(starts_of([len(own) for own in lists]), np.concatenate(lists).astype(np.int32))

    def levels_from(self, source: int) -> Indices:
        levels = np.full(len(self.starts) - 1, UNREACHED, np.int32)
        levels[source] = 0
        queue = [source]
        for vertex in queue:
            for neighbour in self.neighbours[self.starts[vertex] : self.starts[vertex + 1]]:
                if levels[neighbour] == UNREACHED:
                    levels[neighbour] = levels[vertex] + 1
                    queue.append(neighbour)
        return levels


def tangle(rng: Generator) -> Adjacency:
    """From vertex 3, the search meets a self-loop, a cycle, a repeated edge, a vertex with no edges and a hub.

    No edge leads to the vertices from 250 on, and the last has no edges at all.
    """
    lists: list[Any] = [rng.integers(0, 250, rng.integers(0, 4)) for _ in range(260)]
    lists[3] = [3, 0, 1, 2, 4, 5]
    lists[0], lists[1], lists[2] = [6, 6, 3, 7], [], [7, 6, 0, 8]
    lists[4] = [*rng.permutation(np.arange(10, 10 + HUB_DEGREE - 1)), 6]
    lists[5], lists[-1] = [9, 7, 249], []
    return Adjacency.of(lists)


def ladder(rng: Generator, vertices: int = 1001, rungs: int = 24) -> tuple[Adjacency, int]:
    """A graph and its source. The search reaches only two vertices in each level.

    It is so deep that even a byte for each vertex, read in every level, breaks the budget.
    """
    lists: list[Any] = list(rng.integers(0, vertices, (vertices, 1)))
    pairs = rng.permutation(vertices - 1)[: 2 * rungs].reshape(rungs, 2)
    lists[-1] = pairs[0]
    for pair, following in zip(pairs, np.roll(pairs, -1, axis=0), strict=True):
        lists[pair[0]] = lists[pair[1]] = following
    return Adjacency.of(lists), vertices - 1


def frontiers(rng: Generator) -> Iterator[Case]:
    graph = tangle(rng)
    final = graph.levels_from(3)
    budgets = [
        loads_of(
            "neighbours",
            1,
            2 * blocks_for(HUB_DEGREE, WARP_SIZE),
            later("Let the lanes of a warp share a vertex's edges."),
            f"No thread loads more than {2 * blocks_for(HUB_DEGREE, WARP_SIZE)} `neighbours`, "
            f"although a hub has {HUB_DEGREE}.",
        )
    ]
    for level in (1, 0, 3, int(final.max())):
        frontier = np.flatnonzero(final == level).astype(np.int32)
        new = np.flatnonzero(final == level + 1)
        found = np.full_like(final, UNREACHED)
        found[: new.size] = new
        arguments = {
            **graph._asdict(),
            "frontier": frontier,
            "level": level,
            "levels": np.where(final <= level, final, UNREACHED),
            "found": np.full_like(final, UNREACHED),
            "count": np.zeros(1, np.int32),
        }
        expected = {
            "levels": np.where(final <= level + 1, final, UNREACHED),
            "found": found,
            "count": np.array([new.size], np.int32),
        }
        yield Case(blocks_for(WARP_SIZE * frontier.size, THREADS), THREADS, arguments, expected, budgets)


def in_order_of(found: Indices, expected: Indices) -> Indices:
    """The expected queue, in the order that agrees with `found` in as many places as possible.

    >>> in_order_of(np.array([7, 7, 2, 7]), np.array([2, 5, 7, -1]))
    array([ 7,  5,  2, -1])
    """
    vertices = expected[expected != UNREACHED].tolist()
    missing, wrong_slots = set(vertices), []
    ordered = expected.copy()
    for slot, vertex in enumerate(found[: len(vertices)].tolist()):
        if vertex in missing:
            missing.remove(vertex)
            ordered[slot] = vertex
        else:
            wrong_slots.append(slot)
    ordered[wrong_slots] = sorted(missing)
    return ordered


def fault_of_queue(found: Indices, expected: Indices) -> str:
    """Any order is right, so it names a vertex and not a slot.

    >>> fault_of_queue(np.array([7, 7, 2]), np.array([2, 7, -1]))
    'Vertex 7 is in `found` 2 times. Only the one thread that claims a vertex may add it.'
    """
    times, new = Counter(found[found != UNREACHED].tolist()), set(expected[expected != UNREACHED].tolist())
    if old := sorted(times.keys() - new):
        return tr("`found` holds {vertex}, which is not a vertex that this launch reaches first.", vertex=old[0])
    if repeated := [vertex for vertex in times if times[vertex] > 1]:
        return tr(
            "Vertex {vertex} is in `found` {times} times. Only the one thread that claims a vertex may add it.",
            vertex=repeated[0],
            times=times[repeated[0]],
        )
    if missing := sorted(new - times.keys()):
        return tr("Vertex {vertex} has its new level, but is not in `found`.", vertex=missing[0])
    return ""


class QueueJudge(KernelJudge):
    """Atomics decide the order of the queue `found`, so every order is right."""

    def _wrong_value(self, t: Trace, case: Case, after: dict[str, Any]) -> tuple[str, Focus | None]:
        expected = case.expected | {"found": in_order_of(after["found"], case.expected["found"])}
        fault, focus = super()._wrong_value(t, replace(case, expected=expected), after)
        if fault and (after["levels"] == expected["levels"]).all():
            fault = fault_of_queue(after["found"], expected["found"]) or fault
        return fault, focus


def sectors_of_a_search(graph: Adjacency, levels: Indices) -> ProgramBudget:
    """A sector counts once in a launch, so it does not matter how many lanes share a vertex."""
    degrees = np.diff(graph.starts)[levels != UNREACHED]
    fills = MAX_FILLS * blocks_for(levels.size, INDICES_A_SECTOR)
    return ProgramBudget(
        later("Sectors that each launch loads or stores, added up"),
        lambda run: sum(t.sectors_loaded + t.sectors_stored for t in run.launches),
        fills + MAX_SECTORS_A_VERTEX * degrees.size + MAX_SECTORS_AN_EDGE * int(degrees.sum()),
        later("In each level, touch only the frontier and its edges."),
        f"All launches together may touch {MAX_SECTORS_A_VERTEX} sectors for each vertex that is reached, "
        f"{MAX_SECTORS_AN_EDGE} for each of its edges, and {MAX_FILLS} times the sectors of `levels`. "
        "A search that looks at every vertex in every level needs more.",
        needs_a_program=False,
    )


def graphs(rng: Generator) -> Iterator[HostCase]:
    for graph, source in [(tangle(rng), 3), (Adjacency.of([[0]]), 0), (Adjacency.of([[1], [], [0]]), 1), ladder(rng)]:
        levels = graph.levels_from(source)
        shared_hub = loads_per_thread(
            "global",
            MAX_LOADS_A_THREAD,
            later("Give each vertex of the frontier a warp of its own, whose lanes share its edges."),
            f"No thread makes more than {MAX_LOADS_A_THREAD} loads in a launch, although a hub has {HUB_DEGREE} edges.",
        )
        few_launches = launches(
            4 * int(levels.max() + 1) + 4,
            later("Let one launch take the whole frontier."),
            "There are at most 4 launches for each level, and 4 more.",
        )
        arguments = {**graph._asdict(), "source": source, "levels": junk(levels.size, dtype=np.int32)}
        yield HostCase(arguments, {"levels": levels}, [sectors_of_a_search(graph, levels), shared_hub, few_launches])


def lanes_of_values(t: Trace) -> Picture:
    return draw(t, view="lanes", array=t.arrays[2].name)


def lanes_of_neighbours(t: Trace) -> Picture:
    return draw(t, view="lanes", array=t.arrays[1].name)


def lanes_of_the_busiest(traces: list[Trace]) -> Picture:
    """Of its longest array, which in the first case is `neighbours`, whatever the kernel calls it."""
    t = max(traces, key=lambda t: t.counters.global_load_requests)
    longest = max(t.arrays, key=lambda array: len(array.span))
    return draw(t, view="lanes", array=longest.name)


EXERCISES = (
    function_exercise(
        "30-width",
        answer="ell_width",
        starter=cell("""
            def ell_width(lengths):
                return lengths.max()
        """),
        solution=cell("""
            def ell_width(lengths):
                def size(width):
                    return 8 * width * len(lengths) + 12 * np.maximum(lengths - width, 0).sum()

                return min(range(lengths.max() + 1), key=size)
        """),
        explanation="One more slot costs 8 bytes in every row, and saves 12 in each row that fills it. That pays while "
        "more than two thirds of the rows do. So the length of the longest row does not matter at all.",
        hints=(
            "Every row pays for all its slots, even an empty row. Which rows also pay for entries in COO?",
            "`np.maximum(lengths - width, 0)` is what each row leaves for COO. Compute the bytes for every width from 0 "
            "to the longest row, and take the best.",
        ),
        compare=fault_of_width,
    )(row_lengths),
    kernel_exercise(
        "30-eight-lanes",
        answer="eight_lanes",
        starter=cell("""
            @cuda.jit
            def eight_lanes(starts, columns, values, x, y):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def eight_lanes(starts, columns, values, x, y):
                row, part = cuda.grid(1) // 8, cuda.grid(1) % 8
                total = np.float32(0)
                if row < y.size:
                    for k in range(starts[row] + part, starts[row + 1], 8):
                        total += values[k] * x[columns[k]]
                for gap in (4, 2, 1):
                    total += cuda.shfl_down_sync(0xFFFFFFFF, total, gap)
                if row < y.size and part == 0:
                    y[row] = total
        """),
        explanation="Gaps of 4, 2 and 1 bring 8 neighbouring lanes into the first of them. The other lanes mix in parts "
        "of the next row, but their totals are never used. A warp can now hold both rows and spare threads, so the "
        "shuffles must be outside the guard.",
        hints=(
            "Thread `i` has row `i // 8`, and begins at entry `i % 8` of it. Which gaps add up 8 lanes, and no more?",
            "Guard the loop and the store, but let all lanes make the shuffles, with gaps of 4, 2 and 1. The first of "
            "each 8 lanes stores the total, also for an empty row.",
        ),
        picture=lanes_of_values,
    )(matrices),
    exercise(
        "30-expand",
        answer="expand",
        starter=cell("""
            @cuda.jit
            def expand(starts, neighbours, frontier, level, levels, found, count):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def expand(starts, neighbours, frontier, level, levels, found, count):
                i = cuda.grid(1) // 32
                if i < frontier.size:
                    vertex = frontier[i]
                    for k in range(starts[vertex] + cuda.laneid, starts[vertex + 1], 32):
                        neighbour = neighbours[k]
                        if cuda.atomic.cas(levels, neighbour, -1, level + 1) == -1:
                            found[cuda.atomic.add(count, 0, 1)] = neighbour
        """),
        explanation="The first atomic chooses one thread for each new vertex, and the second gives that thread a slot "
        "of its own. Self-loops, cycles and repeated edges need no code: their claims simply fail.",
        hints=(
            "Warp `i` walks along the row of vertex `frontier[i]`, as in `warp_per_row`. Several lanes may meet the same "
            "neighbour. Which of them may add it to `found`?",
            "Only the lane for which `cuda.atomic.cas(levels, neighbour, -1, level + 1)` returns -1. Its slot is what "
            "`cuda.atomic.add(count, 0, 1)` returns. A plain read of `levels[neighbour]` would race with that.",
        ),
    )(QueueJudge(frontiers, lanes_of_neighbours)),
    host_exercise(
        "30-search",
        answer="breadth_first",
        starter=cell("""
            # Put your kernels here.

            def breadth_first(starts, neighbours, source, levels):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def begin(source, levels, frontier):
                vertex = cuda.grid(1)
                if vertex == source:
                    levels[vertex] = 0
                    frontier[0] = vertex
                elif vertex < levels.size:
                    levels[vertex] = -1

            @cuda.jit
            def advance(starts, neighbours, frontier, level, levels, found, count):
                i = cuda.grid(1) // 32
                if i < frontier.size:
                    vertex = frontier[i]
                    for k in range(starts[vertex] + cuda.laneid, starts[vertex + 1], 32):
                        neighbour = neighbours[k]
                        if cuda.atomic.cas(levels, neighbour, -1, level + 1) == -1:
                            found[cuda.atomic.add(count, 0, 1)] = neighbour

            def breadth_first(starts, neighbours, source, levels):
                frontier = cuda.device_array(levels.size, np.int32)
                found = cuda.device_array(levels.size, np.int32)
                begin[(levels.size + 127) // 128, 128](source, levels, frontier)
                size, level = 1, 0
                while size > 0:
                    count = cuda.to_device(np.zeros(1, np.int32))
                    blocks = (size + 3) // 4  # a block has 4 warps
                    advance[blocks, 128](starts, neighbours, frontier[:size], level, levels, found, count)
                    size = int(count.copy_to_host()[0])
                    frontier, found = found, frontier
                    level += 1
        """),
        explanation="Each vertex is claimed once, so it is in one frontier, and its edges are loaded once. That is the "
        "work of the serial search. For the same reason, a queue never needs more slots than there are vertices.",
        hints=(
            "Begin with -1 in all of `levels`, but 0 at the source, and a frontier that holds only the source. What "
            "must the host learn after each launch, and what must it reset?",
            "Allocate two queues of `levels.size` slots. In a loop: set `count` to 0, launch your `expand` on "
            "`frontier[:size]` with a warp for each vertex, copy `count` back as the new `size`, and exchange the queues.",
        ),
        picture=lanes_of_the_busiest,
    )(graphs),
)
