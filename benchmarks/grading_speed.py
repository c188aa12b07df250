"""Grade forty hand-ins of one lesson on two cores, or of the worked example with all its outputs. Target: 40 s.

Run: python benchmarks/grading_speed.py [LESSON | homework]...
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from gpucourse.course.workbook import find_lesson, fresh_copy

HAND_INS, TARGET_SECONDS = 40, 40
EXAMPLE = Path(__file__).parents[1] / "examples" / "hw1.ipynb"


def class_of(name):
    """The hand-ins' texts, and the options. Every other homework has a race, and so needs a picture."""
    if name != "homework":
        return [fresh_copy(find_lesson(name), solved=True)] * HAND_INS, []
    solved = EXAMPLE.read_text(encoding="utf-8")
    options = ["--assignment", str(EXAMPLE), "--scores", "scores.csv", "--feedback", "pages"]
    return [solved, solved.replace("__syncthreads();", "")] * (HAND_INS // 2), options


if __name__ == "__main__":
    psutil.Process().cpu_affinity(psutil.Process().cpu_affinity()[:2])
    for name in sys.argv[1:] or ["homework", "09", "17"]:
        texts, options = class_of(name)
        with TemporaryDirectory() as folder:
            for student, text in enumerate(texts):
                Path(folder, f"{student}.ipynb").write_text(text, encoding="utf-8")
            start = time.perf_counter()
            command = [sys.executable, "-m", "gpucourse", "grade", ".", "--jobs", "2", "-o", "grades.csv", *options]
            report = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
            seconds = time.perf_counter() - start
        print(f"{name}: {seconds:.0f} s, {seconds / TARGET_SECONDS:.0%} of the target.")
        print(f"  {report.splitlines()[0]}", flush=True)
