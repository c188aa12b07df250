"""A lesson as Colab needs it: Colab starts with none of our package, and with no other lesson beside it."""

from importlib.resources.abc import Traversable

import nbformat
from nbformat.v4 import new_code_cell

from gpucourse.course.workbook import fresh_copy
from gpucourse.site.markup import relinked
from gpucourse.site.repositories import Repository
from gpucourse.text.language import VARIABLE, language, tr


def colab_copy(lesson: Traversable, repository: Repository) -> str:
    notebook = nbformat.reads(fresh_copy(lesson), as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = relinked(cell.source, lambda name: None if "/" in name else repository.colab(name))
    lines = [
        "# " + tr("Run this first: Colab forgets what was installed when a session ends."),
        f'%pip install --quiet "git+{repository.url}.git"',
    ]
    if language() != "en":
        lines.append(f"%env {VARIABLE}={language()}")
    notebook.cells.insert(0, new_code_cell("\n".join(lines), id="install"))
    notebook.metadata.accelerator = "GPU"
    return f"{nbformat.writes(notebook)}\n"
