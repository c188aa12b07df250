"""Launches of the kernels that twins.cu repeats in C++. A test and benchmarks/cpp_speed.py share them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpucourse import cpp, trace
from gpucourse.exercises.sizes import with_sizes
from gpucourse.kernels import arithmetic, elementwise, grids, matmul, reductions, streams

SOURCE = Path(__file__).with_name("twins.cu")
rng = np.random.default_rng(0)


class Launch(NamedTuple):
    grid: Any
    block: Any
    arguments: list[Any]


def floats(*shape):
    return rng.random(shape, dtype=np.float32)


def ints(limit, *shape):
    return rng.integers(0, limit, shape, dtype=np.int32)


def product(rows, depth, columns):
    return [floats(rows, depth), floats(depth, columns), floats(rows, columns)]


# The work grows in step with n. Sizes leave a ragged edge wherever the kernel has a guard.
LAUNCHES = {
    elementwise.vector_add: lambda n: Launch(n, 256, [floats(256 * n - 9) for _ in range(3)]),
    elementwise.mandelbrot: lambda n: Launch((4, n), (16, 16), [ints(1, 16 * n - 3, 61), 64]),
    arithmetic.two_chains: lambda n: Launch(n, 256, [floats(256 * n), np.float32(0.9)]),
    streams.gather: lambda n: Launch(n, 256, [floats(999), ints(999, 256 * n), floats(256 * n)]),
    grids.blur: lambda n: Launch((4, n), (16, 16), [floats(16 * n - 3, 61), floats(16 * n - 3, 61)]),
    grids.transpose: lambda n: Launch((4, n), (16, 16), [floats(16 * n, 64), floats(64, 16 * n)]),
    matmul.naive_matmul: lambda n: Launch((4, n), (16, 16), product(16 * n - 3, 70, 61)),
    matmul.tiled_matmul: lambda n: Launch((4, n), (16, 16), product(16 * n - 3, 70, 61)),
    matmul.register_matmul: lambda n: Launch((2, n), (16, 16), product(64 * n, 32, 128)),
    reductions.tree_sum: lambda n: Launch(n, 256, [floats(256 * n - 9), floats(n)]),
    reductions.histogram: lambda n: Launch(n, 256, [ints(64, 2000 * n), ints(1, 64)]),
    reductions.block_scan: lambda n: Launch(n, 256, [floats(256 * n), floats(256 * n)]),
    reductions.column_sums: lambda n: Launch(1, 64, [floats(50 * n, 64), floats(64)]),
}


def twin_of(kernel):
    return cpp(SOURCE, kernel.__name__)


def fresh_arguments(kernel, launch):
    """Copies, followed by the sizes that a C++ kernel asks for."""
    copies = [value.copy() if isinstance(value, np.ndarray) else value for value in launch.arguments]
    names = getattr(kernel, "parameter_names", None)
    return with_sizes(names, dict(zip(names, copies, strict=False))) if names else copies


def traced(kernel, launch, arguments):
    return trace(kernel, progress=False, max_threads=2**27)[launch.grid, launch.block](*arguments)
