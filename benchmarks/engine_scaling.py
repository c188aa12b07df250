"""Check that the engine's time grows in step with the threads, and that its memory stays small.

Run: python benchmarks/engine_scaling.py (on Linux or macOS, for the memory figure)
"""

import resource
import sys
import time

import numpy as np

from gpucourse import trace
from gpucourse.kernels import elementwise, reductions

MAX_GROWTH = 12
MAX_MEGABYTES = 400
THREADS = reductions.THREADS


def seconds(name: str, blocks: int) -> float:
    values = np.ones(blocks * THREADS, np.float32)
    if name == "tree_sum":
        launch, arguments = trace(reductions.tree_sum), (values, np.zeros(blocks, np.float32))
    else:
        launch, arguments = trace(elementwise.vector_add), (values, values.copy(), values.copy())
    times = []
    for _ in range(5):
        start = time.perf_counter()
        launch[blocks, THREADS](*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> int:
    growths = []
    for name in ("tree_sum", "vector_add"):
        small, large = seconds(name, 410), seconds(name, 4100)
        growths.append(large / small)
        print(
            f"{name}: {410 * THREADS:,} threads {small:.3f} s, ten times as many {large:.3f} s: {growths[-1]:.1f} times"
        )
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print(f"peak memory of the whole process: {megabytes:.0f} MB (targets: {MAX_GROWTH} times, {MAX_MEGABYTES} MB)")
    return int(max(growths) > MAX_GROWTH or megabytes > MAX_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
