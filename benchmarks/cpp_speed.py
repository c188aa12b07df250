"""Time the C++ front end: parsing, and each kernel's run over its numba twin's. Times are this process's CPU time.

Run: python benchmarks/cpp_speed.py [KERNEL ...]
"""

import statistics
import sys
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from cpp.twins import LAUNCHES, Launch, fresh_arguments, traced, twin_of  # noqa: E402

from gpucourse.frontends.cpp.kernels import parsed  # noqa: E402

MAX_RATIO, MAX_PARSE_SECONDS = 1.5, 1.0
RUN_SECONDS, RUNS = 1.0, 3
MAX_SIZE = 65_535  # a grid can be no higher


def seconds_to_run(kernel: Any, launch: Launch) -> float:
    arguments = fresh_arguments(kernel, launch)
    start = time.process_time()
    traced(kernel, launch, arguments)
    return time.process_time() - start


def seconds_to_parse(kernel: Any) -> float:
    """The whole file of twins, with nothing cached, and then a first small launch, which translates the kernel."""
    parsed.cache_clear()
    start = time.process_time()
    twin = twin_of(kernel)
    return time.process_time() - start + seconds_to_run(twin, LAUNCHES[kernel](1))


def launch_of_a_second(kernel: Any) -> Launch:
    seconds_to_run(kernel, LAUNCHES[kernel](1))  # compile it
    size = 4
    while (seconds := seconds_to_run(kernel, LAUNCHES[kernel](size))) < RUN_SECONDS / 6:
        size *= 4
    return LAUNCHES[kernel](min(round(size * RUN_SECONDS / seconds), MAX_SIZE))


def main(names: list[str]) -> int:
    known = {kernel.__name__: kernel for kernel in LAUNCHES}
    if unknown := set(names) - set(known):
        sys.exit(f"There is no twin of {', '.join(sorted(unknown))}. The kernels are: {', '.join(known)}.")
    parses, ratios = [], []
    print(f"{'kernel':16} {'parse':>7} {'numba':>7} {'C++':>7}  ratio")
    for name in names or known:
        kernel = known[name]
        parses.append(seconds_to_parse(kernel))
        twin, launch = twin_of(kernel), launch_of_a_second(kernel)
        seconds_to_run(twin, LAUNCHES[kernel](1))
        pairs = [(seconds_to_run(kernel, launch), seconds_to_run(twin, launch)) for _ in range(RUNS)]
        in_python, in_cpp = map(min, zip(*pairs, strict=True))
        ratios.append(in_cpp / in_python)
        print(f"{name:16} {parses[-1]:5.2f} s {in_python:5.2f} s {in_cpp:5.2f} s  {ratios[-1]:5.2f}", flush=True)
    print(f"slowest parse: {max(parses):.2f} s (target: {MAX_PARSE_SECONDS:g} s); the first also loads libclang")
    print(
        f"ratio: geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f} (target: {MAX_RATIO})"
    )
    return int(max(parses) > MAX_PARSE_SECONDS or max(ratios) > MAX_RATIO)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
