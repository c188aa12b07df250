"""Run each solved lesson on one core, as Binder would. Linux only.

Targets: a kernel under 330 MB, and at most six times the time of one that only imports the libraries.
The time is the clock's. Beside it stands the processor time of the kernel and its children, which leaves out any
wait for the core. A shared machine's speed drifts, so each lesson takes turns with that kernel, and the quickest
run of each counts.

Run: python benchmarks/lesson_footprint.py [LESSON ...]
"""

import compileall
import sys
import time
from pathlib import Path
from typing import NamedTuple

import nbformat
import psutil
from nbclient import NotebookClient

import gpucourse
from gpucourse.course.workbook import find_lesson, fresh_copy, lesson_number, lessons, missing_for

MAX_RATIO, MAX_MEGABYTES = 6, 330
ROUNDS = 3
IMPORTS = [nbformat.v4.new_code_cell("import matplotlib.figure, numba, pandas")]
REPORT = """
import os
print(next(line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')))
print(sum(os.times()[:4]))  # user and system time, its own and its children's
"""


class Footprint(NamedTuple):
    seconds: float  # with the kernel's start
    processor_seconds: float
    megabytes: float  # the kernel's resident memory at its peak


def footprint(cells: list[nbformat.NotebookNode]) -> Footprint:
    notebook = nbformat.v4.new_notebook(cells=[*cells, nbformat.v4.new_code_cell(REPORT)])
    start = time.perf_counter()
    NotebookClient(notebook, kernel_name="python3").execute()
    seconds = time.perf_counter() - start
    kib, processor_seconds = "".join(output.text for output in notebook.cells[-1].outputs).split()
    return Footprint(seconds, float(processor_seconds), int(kib) * 1024 / 1e6)


def beside_the_imports(cells: list[nbformat.NotebookNode]) -> tuple[Footprint, Footprint]:
    """The lesson's least time with its greatest memory, and the least time of the imports alone."""
    own, bare = zip(*[(footprint(cells), footprint(IMPORTS)) for _ in range(ROUNDS)], strict=True)
    return min(own)._replace(megabytes=max(run.megabytes for run in own)), min(bare)


def row(name: str, own: Footprint, bare: Footprint) -> str:
    return (
        f"{name:36}{own.seconds:5.1f} s ({own.seconds / bare.seconds:3.1f} times {bare.seconds:.1f})"
        f"{own.processor_seconds:7.1f} s of processor time ({own.processor_seconds / bare.processor_seconds:3.1f})"
        f"{own.megabytes:6.0f} MB ({own.megabytes / bare.megabytes:.2f})"
    )


if __name__ == "__main__":
    compileall.compile_dir(Path(gpucourse.__file__).parent, quiet=1)  # as pip does, and has done for the libraries
    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:1])
    within = True
    for lesson in list(map(find_lesson, sys.argv[1:])) or lessons()[1:]:
        if missing := missing_for(lesson_number(lesson)):
            print(f"{lesson.name:36}not run. {missing}")
            continue
        own, bare = beside_the_imports(nbformat.reads(fresh_copy(lesson, solved=True), as_version=4).cells)
        within &= own.seconds <= MAX_RATIO * bare.seconds and own.megabytes < MAX_MEGABYTES
        print(row(lesson.name, own, bare), flush=True)
    print("All that ran are within the targets." if within else "Not all are within the targets.")
