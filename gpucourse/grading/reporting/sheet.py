"""The grade sheet: a CSV file that a spreadsheet opens as plain text."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from gpucourse.grading.marks import Row
from gpucourse.text.language import tr
from gpucourse.text.saving import require_folder, write_whole

LONGEST_CELL = 1000
UNDECODED = re.compile("[\udc80-\udcff]")
# Where a spreadsheet may take a cell to begin. In much of Europe, Excel splits at semicolons.
FORMULA_START = re.compile(r'(^|;)(?=[\s"]*[-+=@＝＋－＠])')


COLUMNS = Row._fields[:4]


def printable(text: str) -> str:
    """One line, with no control characters for a terminal or a spreadsheet to act on. A byte of a file's name that is
    not UTF-8 is written as \\xNN, so that names stay distinct."""
    text = UNDECODED.sub(lambda byte: f"\\x{ord(byte[0]) & 0xFF:02x}", text)
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - 1] + "…"


def require_writable(path: Path, is_ours: Callable[[list[str]], bool] = list(COLUMNS).__eq__) -> None:
    """Before the grading, not after it. Only an earlier sheet of the same kind, told by its headings, may be replaced."""
    if path.suffix.lower() != ".csv":
        raise ValueError(tr("The grade sheet is a CSV file, so end {name!r} with .csv.", name=str(path)))
    require_folder(path)
    if not path.exists():
        return
    with path.open("r+", encoding="utf-8-sig", errors="replace") as file:
        if path.stat().st_size and not is_ours(file.readline(100_000).strip().split(",")):
            raise not_ours(path)


def not_ours(path: Path) -> ValueError:
    return ValueError(
        tr("{file} exists, and is not a grade sheet as this command wrote it. Move it away first.", file=path)
    )


def as_text(text: str) -> str:
    return FORMULA_START.sub(r"\1'", printable(text))


def write_table(path: Path, lines: Iterable[Iterable[object]]) -> None:
    csv.writer(table := io.StringIO()).writerows(lines)
    write_whole(path, table.getvalue().encode("utf-8-sig"), replace=True)  # without the mark, Excel garbles Chinese


def write(path: Path, rows: Iterable[Row]) -> None:
    write_table(path, [COLUMNS, *(map(as_text, row[:4]) for row in rows)])
