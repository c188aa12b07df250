"""Find the students, and the column for their marks, in a Canvas gradebook or a Moodle grading worksheet."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from gpucourse.grading.intake.exported_sheets import ExportedSheet, SheetCell, readings_of
from gpucourse.text.language import tr

MOODLE_GRADE = ("grade", "成绩", "成績", "评分", "評分", "分数", "分數")
MOODLE_ID = ("identifier", "标识符", "識別碼", "编号")
MOODLE_NAME = ("fullname", "姓名", "全名")
MOODLE_MAXIMUM = ("maximumgrade", "最高分", "最高成绩", "最高成績", "最高分数", "最高分數")
MOODLE_PERSONAL = ("emailaddress", "email", "idnumber", "username", "电子邮件地址", "电子邮件", "学号", "用户名")
PARTICIPANT = re.compile(r"([^\W\d_][^\d]*?)\s*(\d+)")  # the word is in the site's language
CANVAS_COLUMN = re.compile(r"(.*?)\s*[(（](\d+)[)）]")
CANVAS_NAMES = ("student", "lastname", "firstname", "id", "sisuserid", "sisloginid", "integrationid")


class GradebookRow(NamedTuple):
    """A student's row. `names` are the cells that can tell who it is."""

    id: str
    name: str
    names: Sequence[str]
    mark: SheetCell


@dataclass(frozen=True)
class Gradebook:
    path: Path
    sheet: ExportedSheet
    system: Literal["canvas", "moodle"]
    column: int
    heading: str
    out_of: float | None
    entries: list[GradebookRow]


@cache
def plain(text: str) -> str:
    """Without case, spaces or punctuation, in any script. A ? stays, since Excel writes it for a letter that it lacks."""
    return re.sub(r"[^\w?]|_", "", unicodedata.normalize("NFKC", text).casefold())


def number_in(text: str) -> float | None:
    text = unicodedata.normalize("NFKC", text).replace(",", ".")
    return float(text) if re.fullmatch(r"\d+(\.\d+)?([eE][-+]?\d\d?)?", text) else None


def _maximum(path: Path, text: str) -> float | None:
    if text and number_in(text) is None:  # such as the words of a Moodle scale
        raise ValueError(
            tr("{file} has {text!r} for the highest mark. Grade in points, and export it again.", file=path, text=text)
        )
    return number_in(text)


def read(path: Path, column: str | None, title: str = "") -> Gradebook:
    """With no `column`, Canvas's is the only assignment, or the one that has this `title`."""
    if not path.is_file():
        raise ValueError(tr("There is no file {name!r}. Check its spelling.", name=str(path)))
    if (content := path.read_bytes()).startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise ValueError(tr("{file} is a workbook. Save it as CSV, or download it again.", file=path))
    for sheet in readings_of(content):
        for index, row in enumerate(sheet.rows):
            headings = {plain(cell.text) for cell in row}
            if {"student", "id"} <= headings or {"lastname", "firstname", "id"} <= headings:
                return _of_canvas(path, sheet, row, sheet.rows[index + 1 :], column, title)
    for sheet in readings_of(content):
        if book := _of_moodle(path, sheet, column):
            return book
    raise ValueError(
        tr(
            "{file} is neither a Canvas gradebook, with the columns Student and ID, nor a Moodle grading worksheet, "
            "with a participant in each row. Export it again.",
            file=path,
        )
    )


def _of_canvas(
    path: Path, sheet: ExportedSheet, top: list[SheetCell], rows: list[list[SheetCell]], typed: str | None, title: str
) -> Gradebook:
    headings = [plain(cell.text) for cell in top]
    assignments = [index for index, cell in enumerate(top) if CANVAS_COLUMN.fullmatch(cell.text)]
    others = [index for index, heading in enumerate(headings) if heading and heading not in (*CANVAS_NAMES, "section")]
    found = assignments if not typed and len(assignments) == 1 else _called(typed or title, top, others)
    column = _only(found, path, [top[index] for index in assignments or others])
    id = headings.index("id")
    parts = [headings.index(part) for part in (["student"] if "student" in headings else ["lastname", "firstname"])]
    others = [index for index, heading in enumerate(headings) if heading in CANVAS_NAMES and index not in parts]
    entries, out_of = [], None
    for row in rows:
        name = ", ".join(filter(None, (_text(row, index) for index in parts)))
        if number := re.fullmatch(r"(\d+)(?:[.,]0{1,2})?", re.sub(r"[,.\s'](?=\d{3})", "", _text(row, id))):
            names = [name, " ".join(reversed(name.split(",", 1))), *(_text(row, index) for index in others)]
            entries.append(GradebookRow(str(int(number[1])), name, names, _mark(row, column)))
        elif not entries and not _text(row, id):  # Points Possible; or, with no name, a row such as Manual Posting
            text = _text(row, column)
            out_of = (_maximum(path, text) if name else number_in(text)) or out_of
    return Gradebook(path, sheet, "canvas", column, top[column].text, out_of, entries)


def _of_moodle(path: Path, sheet: ExportedSheet, typed: str | None) -> Gradebook | None:
    """Its headings are in the site's language. Where they are not known here, the columns must be in Moodle's order."""
    table = [row for row in sheet.rows if sum(bool(cell.text) for cell in row) > 2]
    id = _participant_column(table)
    if id is None:
        return None
    rows = [(row, found) for row in table[1:] if (found := PARTICIPANT.fullmatch(_text(row, id)))]
    top = table[table.index(rows[0][0]) - 1]
    others = [index for index, cell in enumerate(top) if cell.text and index != id]
    candidates = _called(typed, top, others) if typed else _headed(top, MOODLE_GRADE)
    column = _only(candidates, path, [top[index] for index in others])
    name = _headed_or_next(top, MOODLE_NAME, after=id)
    highest = _headed_or_next(top, MOODLE_MAXIMUM, after=column)
    personal = _headed(top, MOODLE_PERSONAL) if _headed(top, MOODLE_NAME) else range(id, column)
    entries = [
        # With blind marking, there is a status where the name would be, and the word stands for the name.
        GradebookRow(
            found[2],
            _text(row, name),
            [found[1], *(_text(row, index) for index in [id, name, *personal])],
            _mark(row, column),
        )
        for row, found in rows
    ]
    out_of = _maximum(path, _text(rows[0][0], highest))
    return Gradebook(path, sheet, "moodle", column, top[column].text, out_of, entries)


def _participant_column(table: Sequence[Sequence[SheetCell]]) -> int | None:
    """In it, the rows have one word, and each another number."""
    headed = [index for row in table for index in _headed(row, MOODLE_ID)]
    for index in headed or range(max(map(len, table), default=0)):
        matches = [found for row in table[1:] if (found := PARTICIPANT.fullmatch(_text(row, index)))]
        words, numbers = {plain(found[1]) for found in matches}, {found[2] for found in matches}
        if len(words) == 1 and 2 * len(numbers) >= len(table):
            return index
    return None


def _headed_or_next(top: Sequence[SheetCell], headings: Collection[str], after: int) -> int:
    if known := _headed(top, headings):
        return known[0]
    return next((index for index, cell in enumerate(top) if cell.text and index > after), len(top))


def _headed(top: Sequence[SheetCell], headings: Collection[str]) -> list[int]:
    return [index for index, cell in enumerate(top) if plain(cell.text) in headings]


def _called(typed: str, top: Sequence[SheetCell], among: Sequence[int]) -> list[int]:
    """By a whole heading, or by the title or the number in one of Canvas's."""

    def forms(heading: str) -> list[str]:
        return [heading, *(found.groups() if (found := CANVAS_COLUMN.fullmatch(heading)) else ())]

    return [index for index in among if plain(typed) and plain(typed) in map(plain, forms(top[index].text))]


def _only(found: Sequence[int], path: Path, choices: Sequence[SheetCell]) -> int:
    if len(found) == 1:
        return found[0]
    if not choices:
        raise ValueError(tr("{file} has no assignment. Make one in Canvas, and export it again.", file=path))
    headings = "; ".join(cell.text for cell in choices if cell.text)
    raise ValueError(
        tr("Which column of {file} takes the marks? Give --column one of: {headings}", file=path, headings=headings)
    )


def _text(row: Sequence[SheetCell], index: int) -> str:
    return row[index].text if index < len(row) else ""


def _mark(row: Sequence[SheetCell], column: int) -> SheetCell:
    """Some spreadsheets leave out a row's last cells, if they are empty."""
    return row[column] if column < len(row) else SheetCell("", row[-1].end, row[-1].end, column + 1 - len(row))
