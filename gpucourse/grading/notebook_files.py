"""Read the cells of a notebook's file, or say what the file is instead."""

import json
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from gpucourse.text.language import tr

MAX_MEGABYTES = 100
NOTEBOOK = re.compile(r"\.ipynb(\.json|\.txt)?$", re.IGNORECASE)  # browsers add an ending of their own
BACKUP = re.compile(r"\.backup-\d+\.ipynb$")  # as `copy --reset` leaves
ARCHIVE = re.compile(r"\.(rar|7z|tar|tgz|tar\.gz)$", re.IGNORECASE)


class Unreadable(Exception):
    """The file cannot be graded. The message gives the cause and the cure."""


class Cell(NamedTuple):
    kind: str
    source: str

    @property
    def is_code(self) -> bool:
        return self.kind == "code"


def is_notebook(name: str) -> bool:
    return bool(NOTEBOOK.search(name)) and not BACKUP.search(name)


def is_spare(name: str) -> bool:
    """By the name that JupyterLab gives a duplicate or a new notebook. Neither is a second student's."""
    return bool(re.search(r"(-Copy\d+|(^|/)Untitled\d*)\.ipynb$", name))


def is_hidden(name: str) -> bool:
    """This covers Jupyter's checkpoints, virtual environments and macOS's shadow files."""
    return any(re.match(r"\.[^.]|__MACOSX$", part) for part in name.split("/"))


def require_small(size: int) -> None:
    if size > MAX_MEGABYTES * 10**6:
        raise Unreadable(tr("The file is over {most} MB. Clear its outputs, and save it again.", most=MAX_MEGABYTES))


def cells_of(path: Path) -> list[Cell]:
    """Outputs and metadata are not even kept."""
    try:
        require_small(path.stat().st_size)
        content = path.read_bytes()
    except OSError as error:
        raise Unreadable(tr("The file cannot be opened ({why}).", why=error.strerror)) from None
    try:
        return [Cell(cell["cell_type"], "".join(cell.get("source") or "")) for cell in json.loads(content)["cells"]]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise Unreadable(_what_is_wrong(content)) from None


def _what_is_wrong(content: bytes) -> str:
    start = content[:1000].removeprefix(b"\xef\xbb\xbf").lstrip()
    if not start:
        return tr("The file is empty. Ask for it again.")
    if re.search(rb"^<{7} ", content, re.MULTILINE):
        return tr("The file has a git merge conflict in it. Keep one side of each <<<<<<< mark, and save it again.")
    if start.startswith(b"<"):
        return tr("The file is a web page, not a notebook. Download the notebook itself, with File > Download.")
    if start.startswith(b"%PDF"):
        return tr("The file is a PDF, not a notebook. Download the notebook itself, with File > Download.")
    return tr("The file is not a whole notebook: it may have been cut short. Save it from Jupyter again, as .ipynb.")


def share_an_exercise(notebooks: Iterable[Collection[str]]) -> bool:
    """Given the ids in each."""
    ids = [id for own in notebooks for id in own]
    return len(set(ids)) < len(ids)
