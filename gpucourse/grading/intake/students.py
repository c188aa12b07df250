"""Who a student is, and which row of a gradebook is theirs."""

import re
import unicodedata
from typing import Literal, NamedTuple

from gpucourse.grading.intake.gradebooks import Gradebook, GradebookRow, plain

LONG_NUMBER = re.compile(r"\d{6,}")  # a student's number, and not that of a week or a section


class Student(NamedTuple):
    """With no `system`, the `name` is that of a file or a folder. Canvas's anonymous codes are in no gradebook."""

    name: str
    id: str = ""
    system: Literal["canvas", "anonymous", "moodle", ""] = ""
    inner_names: tuple[str, ...] = ()  # of the folders and notebooks in a student's plain folder
    is_unconfirmed: bool = False  # it looks like one of Canvas's names, but the gradebook does not bear that out

    def __str__(self) -> str:
        return f"{self.name} ({self.id})" if self.id else self.name


class Owner(NamedTuple):
    """Whose a file is. `own_name` is the path that the student gave it."""

    student: Student
    own_name: str
    is_late: bool = False
    attachment: int = 0  # Canvas numbers the uploads in order


def rows_of(student: Student, book: Gradebook) -> list[GradebookRow]:
    if not student.system:
        own = student.name.rpartition("/")[2]
        called = [entry for entry in book.entries if plain(own) and plain(own) in map(plain, entry.names)]
        inside = [entry for name in (own, *student.inner_names) for entry in rows_named_in(name, book)]
        return list({entry.mark: entry for entry in [*called, *inside]}.values())
    rows = [entry for entry in book.entries if (student.system, student.id) == (book.system, entry.id)]
    if book.system == "canvas":
        return rows  # a group's upload has the group's name, with the id of one member
    # Moodle numbers groups as it does participants, so the name must agree too.
    return [entry for entry in rows if any(same_name(student.name, name) for name in (entry.name, entry.names[0]))]


def rows_named_in(name: str, book: Gradebook) -> list[GradebookRow]:
    """Those whose name, login or email it is, or whose long number is in it."""
    keys = set(LONG_NUMBER.findall(name))
    if plain(name) and not plain(name).isdigit():
        keys.add(plain(name))
    return [entry for entry in book.entries if keys & set(map(plain, entry.names))]


def same_name(in_file: str, in_sheet: str) -> bool:
    """Whichever of the two parts comes first, and with or without accents. A ? in the sheet is any letter."""
    ours, theirs = (_without_accents(plain(name)) for name in (in_file, in_sheet))
    pattern = theirs.replace("?", ".")
    return bool(ours) and len(ours) == len(theirs) and bool(re.search(pattern, ours + ours))


def _without_accents(text: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
