"""Exercises of lesson 29."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from gpucourse.exercises.budgets import Budget, Measured, global_accesses, loads_per_thread
from gpucourse.exercises.budgets.events import events_of
from gpucourse.exercises.budgets.programs import ProgramBudget, launches
from gpucourse.exercises.cases import Case, HostCase, blocks_for, junk
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.focus import Focus
from gpucourse.exercises.setting import host_exercise, kernel_exercise
from gpucourse.simt import Trace
from gpucourse.simt.ir.operations import Op
from gpucourse.text.language import later, tr
from gpucourse.views import Picture
from gpucourse.views.dispatch import draw
from gpucourse.views.traces.move_map import moves_of

THREADS = 64
KEYS_A_THREAD = 8  # of a merge
DRAWN_KEYS = np.array([5, 2, 7, 4, 4, 1, 6, 3, 0, 5, 2, 7, 1, 6], np.int32)
MIN_POLLS = 16  # a look-back with fewer is short enough to meet the limit on loads
INT32 = np.iinfo(np.int32)

BLOCK_SCAN = cell("""
    @cuda.jit(device=True)
    def block_scan(value):
        sums = cuda.shared.array(64, np.int32)
        t, running = cuda.threadIdx.x, value
        for gap in (1, 2, 4, 8, 16, 32):
            sums[t] = running
            cuda.syncthreads()
            if t >= gap:
                running += sums[t - gap]
            cuda.syncthreads()
        return running - value
""")


def stable_argsort(keys: NDArray[np.int32]) -> NDArray[np.int32]:
    return np.argsort(keys, kind="stable").astype(np.int32)


def looks_back(t: Trace) -> bool:
    """Whether some thread reads many flags, with atomics or as volatile. A fence alone does not show that."""
    polls: Counter[tuple[int, int]] = Counter()
    for block, (operation, threads, _) in events_of(t):
        is_volatile_load = operation.kind is Op.LOAD and operation.is_volatile
        if operation.space == "global" and (operation.kind is Op.ATOMIC or is_volatile_load):
            polls.update((block, thread) for thread in threads.tolist())
    return max(polls.values(), default=0) >= MIN_POLLS


def unless_it_looks_back(budget: Budget) -> Budget:
    """How far a block looks back depends on timing, and the engine's blocks all begin together."""
    return replace(budget, measure=lambda t: Measured(0, "") if looks_back(t) else budget.measure(t))


def all_steps(t: Trace) -> Measured:
    """It blames no line, for only another algorithm can help."""
    return Measured(t.counters.warp_steps, "", Focus("lines"))


def lists_with_ties(rng: Generator) -> Iterator[Case]:
    for size in (13, 1, 2, 64, 33, 1000):
        keys = rng.choice(rng.integers(INT32.min, INT32.max, 2 + size // 4, np.int32), size)
        keys[-1] = INT32.max - 1  # as a float32, it would equal the next
        keys[size // 2] = INT32.max  # no padding is larger
        budgets = []
        if size == 1000:
            advice = later("Use the stages of a bitonic network, and let all the threads work in each.")
            rule = "For 1,000 keys, the warps take at most 40,000 steps."
            budgets = [Budget(tr("Warp steps"), all_steps, 40_000, advice, rule=rule)]
        threads = 2 ** (size - 1).bit_length()
        arguments = {"keys": keys, "order": junk(size, dtype=np.int32)}
        yield Case(1, threads, arguments, {"order": stable_argsort(keys)}, budgets)


def sorted_pairs(rng: Generator) -> Iterator[Case]:
    def run(size: int, low: int, high: int) -> NDArray[np.int32]:
        return np.sort(rng.integers(low, high, size, np.int32))

    for a, b in [
        (run(11, 0, 9), run(10, 0, 9)),
        (run(1, 5, 6), run(1, 5, 6)),
        (run(40, 50, 99), run(3, -99, 0)),
        (run(5, -99, 0), np.append(run(70, 50, 99), np.int32(INT32.max))),  # no sentinel is larger
        (run(0, 0, 9), run(9, 0, 9)),
        (run(17, 0, 9), run(0, 0, 9)),
        (run(1100, -200, 200), run(901, -200, 200)),
    ]:
        both = np.concatenate([a, b])
        budgets = []
        if both.size > 1000:
            budgets = [
                global_accesses(
                    "load",
                    9 * both.size,
                    later("Search once in each thread, and then merge serially."),
                    "With long runs, there are at most 9 loads from global memory for each key.",
                ),
                loads_per_thread(
                    "global",
                    100,
                    later("Let each thread find its own start with `co_rank`."),
                    "No thread makes more than 100 of them.",
                ),
            ]
        arguments = {"a": a, "b": b, "out": junk(both.size, dtype=np.int32), "order": junk(both.size, dtype=np.int32)}
        expected = {"out": np.sort(both), "order": stable_argsort(both)}
        yield Case(blocks_for(both.size, KEYS_A_THREAD * THREADS), THREADS, arguments, expected, budgets)


def splits(rng: Generator) -> Iterator[Case]:
    advice = later("Count the zeros before a key with `block_scan`.")
    budgets = [
        loads_per_thread("global", 8, advice, "No thread makes more than 8 loads from global memory."),
        loads_per_thread("shared", 32, advice, "No thread reads shared memory more than 32 times."),
    ]
    for keys, bit in [
        (DRAWN_KEYS, 0),
        (np.array([6], np.int32), 1),
        (rng.integers(0, 2**31, 201, np.int32), 30),
        (rng.integers(0, 256, 128, np.int32), 3),
        (rng.integers(0, 256, 65, np.int32), 8),
    ]:
        digits = (keys >> bit) & 1
        blocks = blocks_for(keys.size, THREADS)
        starts = np.array([np.sum(digits[: block * THREADS] == 0) for block in range(blocks + 1)], np.int32)
        arguments = {"keys": keys, "bit": bit, "starts": starts, "out": junk(keys.size, dtype=np.int32)}
        yield Case(blocks, THREADS, arguments, {"out": keys[stable_argsort(digits)]}, budgets, any_atomic_order=True)


def keys_with_values(rng: Generator) -> Iterator[HostCase]:
    advice = later("Share the work among the threads, and find the positions with scans.")
    for keys, bits in [
        (DRAWN_KEYS, 3),
        (np.array([1], np.int32), 1),
        (np.full(THREADS, 2, np.int32), 2),
        (rng.integers(0, 2**31, 9, np.int32), 31),
        (rng.integers(0, 16, 321, np.int32), 4),
        (rng.integers(0, 2, THREADS * THREADS + 40, np.int32), 1),
    ]:
        budgets: list[ProgramBudget | Budget] = [
            launches(
                6 * bits + 4,
                later("A pass needs only three launches: count, scan and move."),
                "There are at most 6 launches for each bit, and 4 more.",
            ),
        ]
        if keys.size > THREADS:  # the longest array has more than 64 counts, which one thread must not scan alone
            rule = "A thread loads at most 48 times from shared memory and, unless it uses look-back, 48 from global memory."
            budgets += [
                unless_it_looks_back(loads_per_thread("global", 48, advice, rule)),
                loads_per_thread("shared", 48, advice, rule),
            ]
        values = rng.permutation(keys.size).astype(np.int32) + 100
        order = stable_argsort(keys)
        arguments = {"keys": keys, "values": values, "bits": bits}
        yield HostCase(arguments, {"keys": keys[order], "values": values[order]}, budgets, any_atomic_order=True)


def draw_split(t: Trace) -> Picture:
    """With the keys, if the trace shows the split of the first case."""
    if is_first_split(t):
        return draw(t, view="moves", keys=DRAWN_KEYS, bit=0)
    return draw(t, view="moves")


def is_first_split(t: Trace) -> bool:
    moves = moves_of(t)
    if moves is None or moves.order != stable_argsort(DRAWN_KEYS & 1).tolist():
        return False
    sources = {source.array for source in moves.sources.values()}
    return [t.arrays[array].shape for array in sources] == [DRAWN_KEYS.shape]


def draw_first_pass(traces: list[Trace]) -> Picture:
    """A sort that works in another way gets its first launch that reorders anything."""
    for t in traces:
        moves = moves_of(t)
        if moves and moves.order != sorted(moves.order):
            return draw_split(t)
    return draw(traces[-1], view="lines")


EXERCISES = (
    kernel_exercise(
        "29-stable-network",
        answer="stable_order",
        starter=cell("""
            @cuda.jit
            def stable_order(keys, order):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit
            def stable_order(keys, order):
                tile = cuda.shared.array(1024, np.int32)
                origin = cuda.shared.array(1024, np.int32)
                t = cuda.threadIdx.x
                if t < keys.size:
                    tile[t], origin[t] = keys[t], t
                width = 1
                while width < keys.size:
                    gap = width
                    while gap > 0:
                        other = t ^ (2 * width - 1) if gap == width else t ^ gap
                        cuda.syncthreads()
                        if t < other and other < keys.size:
                            x, y = tile[t], tile[other]
                            if x > y or (x == y and origin[t] > origin[other]):
                                tile[t], tile[other] = y, x
                                origin[t], origin[other] = origin[other], origin[t]
                        gap //= 2
                    width *= 2
                cuda.syncthreads()
                if t < keys.size:
                    order[t] = origin[t]
        """),
        explanation="With its first position as a second key, no key equals another, so only one order is right. "
        "Imagine that the missing keys are larger than all others. No comparator would move them, so we can leave "
        "out every comparator that touches one.",
        hints=(
            "Keep each key's first position in a second shared array, and swap both. What should a comparator do "
            "when the two keys are equal?",
            "Swap equal keys if their first positions are in the wrong order. Skip a comparator if `other` is past "
            "the end, but let every thread reach every barrier.",
        ),
        picture="comparators",
    )(lists_with_ties),
    kernel_exercise(
        "29-merge",
        answer="merge_runs",
        starter=cell("""
            @cuda.jit
            def merge_runs(a, b, out, order):
                ...  # your code here
        """),
        solution=cell("""
            @cuda.jit(device=True)
            def co_rank(k, a, b):
                low, high = max(0, k - b.size), min(k, a.size)
                while low < high:
                    i = (low + high) // 2
                    if a[i] <= b[k - 1 - i]:
                        low = i + 1
                    else:
                        high = i
                return low

            @cuda.jit
            def merge_runs(a, b, out, order):
                first = 8 * cuda.grid(1)
                if first < out.size:
                    i = co_rank(first, a, b)
                    for k in range(first, min(first + 8, out.size)):
                        j = k - i
                        if j == b.size or (i < a.size and a[i] <= b[j]):
                            out[k], order[k] = a[i], i
                            i += 1
                        else:
                            out[k], order[k] = b[j], a.size + j
        """),
        explanation="One search now serves 8 keys, and the serial merge does the rest. The stores have a stride of "
        "8, so libraries merge into shared memory, and then copy the result out with coalesced stores.",
        hints=(
            "A thread's first result is number `8 * cuda.grid(1)`. Where in `a` and in `b` would a serial merge be "
            "at that moment?",
            "Call `co_rank` once, and go on with the loop of `merge_level`. Stop at the end of `out`, and never "
            "load from a run that is used up. Of two equal keys, take the one from `a`.",
        ),
        picture="moves",
    )(sorted_pairs),
    kernel_exercise(
        "29-split",
        answer="split_by_bit",
        starter=cell("""
            @cuda.jit
            def split_by_bit(keys, bit, starts, out):
                ...  # your code here
        """),
        solution=BLOCK_SCAN
        + "\n\n"
        + cell("""
            @cuda.jit
            def split_by_bit(keys, bit, starts, out):
                i = cuda.grid(1)
                is_zero = 1 - ((keys[i] >> bit) & 1) if i < keys.size else 0
                zeros_before = starts[cuda.blockIdx.x] + block_scan(is_zero)
                if i < keys.size:
                    position = zeros_before if is_zero else starts[cuda.gridDim.x] + i - zeros_before
                    out[position] = keys[i]
        """),
        explanation="The zeros before a key are those in earlier blocks, and those before it in its own block. All "
        "the other keys before it are ones, so one scan gives the positions of both groups.",
        hints=(
            "A key with a 0 goes to the number of zeros before it. A key with a 1 goes behind all the zeros, and "
            "behind the ones before it. If z of the i keys before it are zeros, how many are ones?",
            "The zeros before a key are `starts[cuda.blockIdx.x] + block_scan(is_zero)`. Call `block_scan` outside "
            "the guard, with 0 in the spare threads. The number of all zeros is `starts[cuda.gridDim.x]`.",
        ),
        picture=draw_split,
    )(splits),
    host_exercise(
        "29-radix-sort",
        answer="radix_sort",
        level="stretch",
        starter=cell("""
            # Write your kernels here.

            def radix_sort(keys, values, bits):
                ...  # your code here
        """),
        solution=BLOCK_SCAN
        + "\n\n"
        + cell("""
            @cuda.jit(device=True)
            def has_zero(keys, i, bit):
                return 1 - ((keys[i] >> bit) & 1) if i < keys.size else 0

            @cuda.jit
            def count_zeros(keys, bit, counts):
                is_zero = has_zero(keys, cuda.grid(1), bit)
                before = block_scan(is_zero)
                if cuda.threadIdx.x == 63:
                    counts[cuda.blockIdx.x] = before + is_zero

            @cuda.jit
            def scan_counts(counts):
                share = (counts.size + 63) // 64
                first = cuda.threadIdx.x * share
                stop, total = min(first + share, counts.size), 0
                for i in range(first, stop):
                    total += counts[i]
                before = block_scan(total)
                for i in range(first, stop):
                    counts[i], before = before, before + counts[i]

            @cuda.jit
            def move_pairs(keys, values, bit, starts, new_keys, new_values):
                i = cuda.grid(1)
                is_zero = has_zero(keys, i, bit)
                zeros_before = starts[cuda.blockIdx.x] + block_scan(is_zero)
                if i < keys.size:
                    position = zeros_before if is_zero else starts[cuda.gridDim.x] + i - zeros_before
                    new_keys[position], new_values[position] = keys[i], values[i]

            def radix_sort(keys, values, bits):
                blocks = (keys.size + 63) // 64
                starts = cuda.device_array(blocks + 1, np.int32)
                old, new = (keys, values), (cuda.device_array_like(keys), cuda.device_array_like(values))
                for bit in range(bits):
                    count_zeros[starts.size, 64](old[0], bit, starts)  # the extra block counts 0
                    scan_counts[1, 64](starts)
                    move_pairs[blocks, 64](*old, bit, starts, *new)
                    old, new = new, old
                if bits % 2:
                    keys.copy_to_device(old[0])
                    values.copy_to_device(old[1])
        """),
        explanation="Each pass counts, scans and moves. The end of a launch is the barrier between all blocks. The "
        "two pairs of arrays change roles after each pass, so after an odd number of passes the result must be "
        "copied back.",
        hints=(
            "For each bit, make `starts` on the GPU, and then launch your `split_by_bit`, changed so that it also "
            "moves the values. It cannot write into the arrays that it reads.",
            "One kernel stores each block's number of zeros. A second, with one block, makes an exclusive scan of "
            "those counts. Add one more count of 0 at the end, and its scan is the number of all zeros.",
            "There can be more counts than threads. Give each thread several neighbouring counts. It adds them up, "
            "calls `block_scan` with the sum, and goes through them again to store the running totals.",
        ),
        picture=draw_first_pass,
    )(keys_with_values),
)
