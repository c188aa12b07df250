"""Put the marks in a copy of the instructor's gradebook. Whatever is in doubt is left as it was, and listed."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gpucourse.grading.intake.exported_sheets import ExportedSheet, readings_of
from gpucourse.grading.intake.gradebooks import Gradebook, number_in
from gpucourse.grading.intake.students import Student, rows_of
from gpucourse.grading.reporting.scores import Score, as_mark
from gpucourse.grading.reporting.sheet import not_ours
from gpucourse.text.language import tr
from gpucourse.text.saving import require_folder


class Filled(NamedTuple):
    """`doubts` has a line for each hand-in whose mark is not in it, and `absent` a name for each row with no hand-in."""

    content: bytes
    marks: int
    doubts: list[str]
    absent: list[str]


def target_of(book: Gradebook) -> Path:
    return book.path.with_suffix(".graded.csv")


def require_writable(book: Gradebook) -> None:
    """An earlier copy is replaced only if it differs from the gradebook in that one column."""
    require_folder(target := target_of(book))
    if target.exists():
        earlier = [_without(sheet, book.column) for sheet in readings_of(target.read_bytes())]
        if _without(book.sheet, book.column) not in earlier:
            raise not_ours(target)


def _without(sheet: ExportedSheet, column: int) -> list[list[str]]:
    return [[cell.text for index, cell in enumerate(row) if index != column and cell.text] for row in sheet.rows]


def scale_of(book: Gradebook, points: float, rescale: bool) -> float:
    if book.out_of is None and rescale:
        raise ValueError(
            tr(
                "{file} does not say what `{column}` is out of. Leave out --rescale.",
                file=book.path,
                column=book.heading,
            )
        )
    if book.out_of is None or not points or as_mark(book.out_of) == as_mark(points):
        return 1
    if not rescale:
        raise ValueError(
            tr(
                "`{column}` is out of {theirs:g}, and the exercises have {ours:g} points. Make them agree, or add --rescale.",
                column=book.heading,
                theirs=book.out_of,
                ours=points,
            )
        )
    return book.out_of / points


def fill(book: Gradebook, scores: Sequence[Score], scale: float) -> Filled:
    matches = [rows_of(score.student, book) for score in scores]
    claims = Counter(entry.mark for entries in matches for entry in entries)
    marks, doubts = {}, []
    for score, entries in zip(scores, matches, strict=True):
        mark = _mark_of(score, scale, book)
        fields = {"student": score.student, "mark": mark or "-"}
        if not entries:
            doubts.append(tr("{student}: no row is theirs. Their mark is {mark}.", **fields))
        elif len(entries) > 1:
            doubts.append(tr("{student}: several rows may be theirs. Their mark is {mark}.", **fields))
        elif score.student.is_unconfirmed:
            doubts.append(
                tr(
                    "{student}: the row with that id has another name. If Canvas named the file, add --names canvas. "
                    "Their mark is {mark}.",
                    **fields,
                )
            )
        elif claims[cell := entries[0].mark] > 1:
            doubts.append(tr("{student}: another hand-in matches the same row. Their mark is {mark}.", **fields))
        elif not mark:
            doubts.append(tr("{student}: what they handed in was not graded.", **fields))
        elif cell.text in ("", "-"):
            marks[cell] = mark
        elif number_in(cell.text) != float(mark):
            doubts.append(
                tr("{student}: the sheet has {kept} already. Their mark is {mark}.", kept=cell.text, **fields)
            )
    absent = [str(Student(entry.name, entry.id)) for entry in book.entries if not claims[entry.mark]]
    return Filled(book.sheet.with_numbers(marks), len(marks), doubts, absent)


def _mark_of(score: Score, scale: float, book: Gradebook) -> str:
    if score.total is None:
        return ""
    mark = as_mark(score.total * scale)
    if book.out_of is None or float(mark) <= book.out_of:
        return mark
    if mark != as_mark(book.out_of):
        raise ValueError(f"{score.student}: {mark} is not a mark out of {book.out_of:g}.")
    return f"{book.out_of:.10g}"  # rounding took it over
