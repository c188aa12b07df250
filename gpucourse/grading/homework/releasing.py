"""Make the copy of a homework that students get."""

import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import nbformat
from nbformat import v4

from gpucourse.grading.cells import defines
from gpucourse.grading.homework import markers
from gpucourse.grading.homework.assignments import Assignment
from gpucourse.grading.homework.criteria import criteria_of
from gpucourse.grading.notebook_files import Unreadable, cells_of

KERNEL = {"kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"}}


def student_copy(assignment: Assignment) -> nbformat.NotebookNode:
    """It is built from the cells' text alone, so no output and no metadata can leak into it."""
    original = nbformat.reads(assignment.path.read_text(encoding="utf-8-sig"), 4)
    answers = [exercise.answer for exercise in assignment.exercises.values()]
    copy: nbformat.NotebookNode = v4.new_notebook(metadata=KERNEL)
    for number, cell in enumerate(original.cells, 1):
        source = markers.released(cell.source, number, cell.cell_type == "code", answers)
        if source.strip():
            new = getattr(v4, f"new_{cell.cell_type}_cell")(source, id=f"cell-{number}")
            if pictures := {name: data for name, data in cell.get("attachments", {}).items() if name in source}:
                new.attachments = pictures
            copy.cells.append(new)
    for number, (id, exercise) in enumerate(assignment.exercises.items(), 1):
        criteria = v4.new_markdown_cell(criteria_of(exercise, assignment.released[id]), id=f"criteria-{number}")
        copy.cells.insert(_where_it_is_answered(copy.cells, exercise.answer, id), criteria)
    copy.metadata["gpucourse_release"] = _fingerprint([(cell.cell_type, cell.source) for cell in copy.cells])
    return copy


def _where_it_is_answered(cells: Sequence[nbformat.NotebookNode], answer: str, id: str) -> int:
    """The cell with the stub, or else the one that sets the exercise, or else the end."""
    code = {index: cell.source for index, cell in enumerate(cells) if cell.cell_type == "code"}
    stubs = [index for index, source in code.items() if defines(source, answer)]
    setters = [index for index, source in code.items() if re.search(rf"""["']{re.escape(id)}["']""", source)]
    return min(stubs or setters, default=len(cells))


def _fingerprint(cells: Sequence[tuple[str, str]]) -> str:
    return hashlib.sha256(json.dumps(cells).encode()).hexdigest()


def is_untouched(path: Path) -> bool:
    """Whether it is a students' copy as this command wrote it, which nobody will miss."""
    with suppress(Unreadable):
        return _fingerprint(cells_of(path)).encode() in path.read_bytes()
    return False
