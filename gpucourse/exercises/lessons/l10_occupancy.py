"""Exercises of lesson 10."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

from numpy.random import Generator

from gpucourse.exercises.budgets import (
    global_accesses,
    occupancy_on,
    stores_per_thread,
)
from gpucourse.exercises.cases import Case, floats, junk
from gpucourse.exercises.comparing import brief
from gpucourse.exercises.exercise import cell
from gpucourse.exercises.setting import function_exercise, kernel_exercise, number_exercise
from gpucourse.simt import Trace
from gpucourse.sm import occupancy
from gpucourse.text.language import later, tr
from gpucourse.views import Picture
from gpucourse.views.dispatch import draw

SIZES = range(32, 1025, 32)


def register_counts(rng: Generator) -> Iterator[tuple[tuple[int, int], int]]:
    drawn = [(int(rng.integers(33, 500)), int(rng.integers(20, 120))) for _ in range(6)]
    for threads, registers in [(256, 32), (256, 33), (100, 64), (32, 200), (96, 40), (33, 41), (1024, 64), *drawn]:
        yield (threads, registers), occupancy("8.0", threads, registers).limits["registers"]


def images(rng: Generator) -> Iterator[Case]:
    for blocks in (1, 3):
        image = floats(rng, 32, 256 * blocks)
        expected = image + image.reshape(32, blocks, 256)[..., ::-1].reshape(image.shape)
        budgets = [
            occupancy_on("T4", 1.0, later("Does the tile need to hold all the rows at once?")),
            global_accesses(
                "load", image.size, later("Share the pixels through the tile."), "Each pixel is loaded only once."
            ),
            stores_per_thread(64, later("Use all the threads.")),  # a thread may take both pixels of a pair
        ]
        yield Case(blocks, 256, {"image": image, "out": junk(*image.shape)}, {"out": expected}, budgets)


def on_a_t4(t: Trace) -> Picture:
    return draw(occupancy("T4", t.launch.threads_per_block, shared=t.shared_bytes))


def warps_with(threads: int, name: str, registers: int, per_thread: int) -> int:
    return occupancy(name, threads, registers, threads * per_thread).warps


def kernels_to_size(rng: Generator) -> Iterator[tuple[tuple[str, int, int], int]]:
    drawn = [(name, int(rng.integers(24, 130)), int(rng.choice([16, 100, 200]))) for name in ("A100", "T4", "H100")]
    for needs in [*drawn, ("RTX 3090", 32, 99), ("RTX 4090", 72, 16), ("T4", 32, 300), ("A100", 32, 163)]:
        yield needs, max(warps_with(threads, *needs) for threads in SIZES)


def holds_the_most(found: Any, most: int, needs: tuple[Any, ...]) -> str | None:
    if not isinstance(found, Integral) or found not in SIZES:
        return tr("It returns {found}, and should return a multiple of 32, up to 1,024.", found=brief(found))
    warps = warps_with(int(found), *needs)
    if warps == most:
        return None
    return tr(
        "It returns {found}, with which an SM holds {warps} warps, and {most} are possible.",
        found=found,
        warps=warps,
        most=most,
    )


EXERCISES = (
    number_exercise(
        "10-blocks",
        answer="blocks_per_sm",
        starter="blocks_per_sm = ...  # a whole number",
        solution="blocks_per_sm = 3",
        explanation="Warps allow 32 / 4 = 8 blocks, the places for blocks allow 16, and registers allow 65,536 / "
        "(128 × 64) = 8. Shared memory allows 64 // 20 = 3, and the smallest limit decides.",
        hints=(
            "Work out all four limits from the T4's row of the table, and take the smallest.",
            "How many blocks of 20 KiB fit in 64 KiB? A part of a block does not count.",
        ),
        advice=later("Take the smallest of the four limits."),
    )(lambda: occupancy("T4", 128, 64, 20 * 1024).blocks),
    function_exercise(
        "10-registers",
        answer="blocks_by_registers",
        starter=cell("""
            def blocks_by_registers(threads, registers):
                ...  # your code here
        """),
        solution=cell("""
            def blocks_by_registers(threads, registers):
                per_warp = 32 * ((registers + 7) // 8 * 8)
                warps_that_fit = 4 * (16_384 // per_warp)
                return warps_that_fit // ((threads + 31) // 32)
        """),
        explanation="Each of the four roundings can lower the result. Registers are rounded up to a multiple of 8, "
        "and threads up to whole warps. The warps in each quarter of the register file are rounded "
        "down, and so are the blocks.",
        hints=(
            "First find the registers of one warp. Then count the warps in one part, the warps in the SM, and the "
            "blocks.",
            "A warp takes 32 times the rounded count. Divide 16,384 by that, and round down. A block has `(threads "
            "+ 31) // 32` warps.",
        ),
    )(register_counts),
    kernel_exercise(
        "10-tile",
        answer="add_mirror",
        starter=cell("""
            @cuda.jit
            def add_mirror(image, out):
                tile = cuda.shared.array((32, 256), np.float32)
                t, left = cuda.threadIdx.x, 256 * cuda.blockIdx.x
                for row in range(32):
                    tile[row, t] = image[row, left + t]
                cuda.syncthreads()
                for row in range(32):
                    out[row, left + t] = tile[row, t] + tile[row, 255 - t]
        """),
        solution=cell("""
            @cuda.jit
            def add_mirror(image, out):
                tile = cuda.shared.array((2, 256), np.float32)
                t, left = cuda.threadIdx.x, 256 * cuda.blockIdx.x
                for row in range(32):
                    tile[row % 2, t] = image[row, left + t]
                    cuda.syncthreads()
                    out[row, left + t] = tile[row % 2, t] + tile[row % 2, 255 - t]
        """),
        explanation="Rows are independent, so the tile need not hold them all. One row and two barriers in each "
        "iteration are enough. With two rows used in turn, the next iteration's barrier already "
        "protects this iteration's reads.",
        hints=(
            "Four blocks must share the T4's 64 KiB. How many rows does a result depend on?",
            "Load a row, wait, use it, and wait again before you overwrite it.",
        ),
        picture=on_a_t4,
    )(images),
    function_exercise(
        "10-best-size",
        answer="best_block_size",
        level="stretch",
        starter=cell("""
            def best_block_size(name, registers, per_thread):
                ...  # your code here
        """),
        solution=cell("""
            def best_block_size(name, registers, per_thread):
                sizes = range(32, 1025, 32)
                return max(sizes, key=lambda threads: occupancy(name, threads, registers, threads * per_thread).warps)
        """),
        explanation="Occupancy rises and falls irregularly with the block size. There are only 32 sizes, so try "
        "them all. CUDA's own `cudaOccupancyMaxPotentialBlockSize` searches in much the same way.",
        hints=(
            "There are only 32 candidates. What does a block of `threads` threads need in shared memory?",
            "Call `occupancy(name, threads, registers, threads * per_thread)` for each, and compare `.warps`.",
        ),
        compare=holds_the_most,
    )(kernels_to_size),
)
