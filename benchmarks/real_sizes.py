"""Run a matrix product and attention whole at real sizes, and set an estimate's cost against a whole run's.

Run: python benchmarks/real_sizes.py
"""

import sys
import time
from typing import Any

import numpy as np

from gpucourse import trace
from gpucourse.kernels import attention, matmul

MAX_WHOLE_RUNS = 3  # at 512 x 512, for an estimate at 4096 x 4096
rng = np.random.default_rng(0)


def timed(kernel: Any, configuration: Any, *arguments: Any, estimate: bool = False) -> float:
    start = time.perf_counter()
    assert not trace(kernel, estimate=estimate, progress=False)[configuration](*arguments).hazards
    return time.perf_counter() - start


def product(kernel: Any, size: int, side: int, estimate: bool = False) -> float:
    a, b, out = rng.random((3, size, size), np.float32)
    seconds = timed(kernel, ((size // side,) * 2, (16, 16)), a, b, out, estimate=estimate)
    if not estimate:
        np.testing.assert_allclose(out, a @ b, rtol=1e-4)
    return seconds


def main() -> int:
    q, k, v, out = rng.random((4, 1024, attention.HEAD), np.float32)
    print(f"attention, 1,024 tokens: {timed(attention.row_attention, (8, 128), q, k, v, out):.1f} s")
    weights = np.exp(q @ k.T * attention.HEAD**-0.5)
    np.testing.assert_allclose(out, weights / weights.sum(axis=1, keepdims=True) @ v, rtol=1e-4)
    ratios = []
    for kernel, side in [(matmul.naive_matmul, 16), (matmul.tiled_matmul, 16), (matmul.register_matmul, matmul.SIDE)]:
        small, large = min(product(kernel, 512, side) for _ in range(2)), product(kernel, 1024, side)
        estimate = product(kernel, 4096, side, estimate=True)
        ratios.append(estimate / small)
        print(
            f"{kernel.py_func.__name__}: whole at 1024 {large:.1f} s; estimated at 4096 {estimate:.2f} s, "
            f"or {ratios[-1]:.1f} whole runs at 512 (target {MAX_WHOLE_RUNS})"
        )
    return int(max(ratios) > MAX_WHOLE_RUNS)


if __name__ == "__main__":
    sys.exit(main())
