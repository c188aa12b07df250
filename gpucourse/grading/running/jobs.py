"""What a hand-in's process is given. None of it is secret from the student."""

from typing import NamedTuple

from gpucourse.grading.marks import Task
from gpucourse.grading.running.given_code import Given


class HandInJob(NamedTuple):
    code: tuple[str, ...]  # the cells
    tasks: tuple[Task, ...]
    given: Given
