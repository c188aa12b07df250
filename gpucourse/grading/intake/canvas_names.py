"""Whose a file is, by the name that Canvas gave it: `<name>[_LATE]_<user id>_<attachment id>_<own name>`.

Other files have such names by chance, as `cs_179_2026_fall.zip` has, and a name with more numbers in it can be read in
several ways. So a reading needs evidence, and two notebooks count as one student's only where that is certain.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import PurePosixPath

from gpucourse.grading.intake.archives import is_zip
from gpucourse.grading.intake.gradebooks import Gradebook
from gpucourse.grading.intake.students import Owner, Student, rows_of, same_name
from gpucourse.grading.notebook_files import NOTEBOOK, share_an_exercise
from gpucourse.text.language import tr

NUMBER = re.compile(r"[1-9][0-9]{0,19}")
ANONYMOUS = re.compile(r"(?P<late>LATE_)?anon_(?P<code>[^\W_]+)_(?P<attachment>[0-9]{1,20})_(?P<own>.+)")
# How people begin the names of their own files. Nobody is called so.
NOT_A_NAME = re.compile(
    r"(hw|homework|lab|assignment|lesson|exercise|ex|ps|pset|week|project|submissions?|作业|实验)\d*"
)
NUMBERED = re.compile(r"group|team|小?组")  # the number after one of these is part of the name
ATTACHMENT_SPREAD = 2  # the uploads for one assignment have numbers within this factor of one another
SURELY_A_CLASS = 3  # students, each with another name and another id


def readings_of(name: str) -> list[Owner]:
    if anonymous := ANONYMOUS.fullmatch(name):
        student = Student("anon", anonymous["code"], "anonymous")
        return [Owner(student, anonymous["own"], bool(anonymous["late"]), int(anonymous["attachment"]))]
    words, readings = name.split("_"), []
    for index in range(1, len(words) - 2):
        user, attachment = words[index : index + 2]
        if NUMBER.fullmatch(user) and NUMBER.fullmatch(attachment):
            is_late = index > 1 and words[index - 1] in ("LATE", "late")
            student = Student("_".join(words[: index - 1] if is_late else words[:index]), user, "canvas")
            readings.append(Owner(student, "_".join(words[index + 2 :]), is_late, int(attachment)))
    return readings


class CanvasNames:
    """An upload is a file, or a student's zip, that Canvas named. `is_declared` means that the instructor says so."""

    def __init__(self, files: Sequence[str], named: Collection[str], book: Gradebook | None, is_declared: bool) -> None:
        self._files, self._named, self._book, self._is_declared = files, named, book, is_declared
        self._plausible, self._is_a_students_zip = cache(self._find_plausible), cache(self._find_if_a_students_zip)
        self._upload_of = {file: upload for file in files if (upload := self._outermost_upload(file))}
        self._readings = {upload: self._plausible(upload) for upload in self._upload_of.values()}
        self._narrow_by_attachments()
        self._drop_contradictions()
        self._students = {owner.student for owner in self._settled()}
        self._is_confirmed = is_declared or any(map(self._agrees, self._students))

    def owners(self) -> dict[str, Owner]:
        owners = {}
        for file, upload in self._upload_of.items():
            if readings := self._readings[upload]:
                owner = readings[0] if len(readings) == 1 else self._unresolved(upload, readings)
                student = owner.student._replace(is_unconfirmed=not self._is_confirmed)
                owners[file] = owner._replace(student=student, own_name=file[len(upload) + 1 :] or owner.own_name)
        return owners

    def _agrees(self, student: Student) -> bool:
        """Whether the gradebook has both its id and its name."""
        rows = rows_of(student, self._book) if self._book else []
        return any(same_name(student.name, row.name) for row in rows)

    def _find_plausible(self, path: str) -> list[Owner]:
        readings = readings_of(PurePosixPath(path).name)
        if agreed := [reading for reading in readings if self._agrees(reading.student)]:
            return agreed
        if not self._is_declared:
            readings = [reading for reading in readings if _could_be_a_name(reading.student.name)]
        readings = [reading for reading in readings if not NUMBERED.fullmatch(reading.student.name)] or readings
        return [reading for reading in readings if self._book and rows_of(reading.student, self._book)] or readings

    def _outermost_upload(self, file: str) -> str | None:
        for path in [*map(str, reversed(PurePosixPath(file).parents)), file]:
            readings = self._plausible(path)
            if any(self._agrees(reading.student) for reading in readings):
                return path
            if readings and (self._is_a_students_zip(path) if is_zip(path) else path == file):
                return path
        return None

    def _find_if_a_students_zip(self, path: str) -> bool:
        """And not a whole download, which the instructor named."""
        inside = [file for file in self._files if file.startswith(f"{path}/")]
        students = {reading.student for file in inside for reading in self._plausible(file)[:1]}
        if len(students) > 1:
            return False
        folder, names = PurePosixPath(path).parent, {reading.student.name for reading in self._plausible(path)}
        beside = {file: self._plausible(file) for file in self._files if PurePosixPath(file).parent == folder}
        has_files_beside = any(readings and not is_zip(file) for file, readings in beside.items())
        has_classmates = any(reading.student.name not in names for readings in beside.values() for reading in readings)
        if path in self._named:
            return has_files_beside and not students
        return has_files_beside or (has_classmates and not students)

    def _settled(self) -> list[Owner]:
        return [readings[0] for readings in self._readings.values() if len(readings) == 1]

    def _narrow_by_attachments(self) -> None:
        if numbers := [owner.attachment for owner in self._settled()]:
            low, high = min(numbers) / ATTACHMENT_SPREAD, max(numbers) * ATTACHMENT_SPREAD
            for upload, readings in self._readings.items():
                self._readings[upload] = [each for each in readings if low <= each.attachment <= high] or readings

    def _drop_contradictions(self) -> None:
        """Canvas gives one user one name, and each upload a new number."""
        names, files = defaultdict(set), defaultdict(set)
        for student, own_name, _, attachment in self._settled():
            names[student.id].add(student.name)
            files[student.id, attachment].add(own_name.removesuffix(".zip"))
        doubtful = {id for id, own in names.items() if len(own) > 1} | {
            id for (id, _), own in files.items() if len(own) > 1
        }
        for upload, readings in self._readings.items():
            is_sure = self._is_declared or any(self._agrees(reading.student) for reading in readings)
            if len(readings) == 1 and readings[0].student.id in doubtful and not is_sure:
                self._readings[upload] = []

    def _unresolved(self, upload: str, readings: Sequence[Owner]) -> Owner:
        """It stands alone, under all of its name that may be the student's. If it may not be alone, ask."""
        possible = {reading.student for reading in readings}
        for other, theirs in self._readings.items():
            if PurePosixPath(other).name != PurePosixPath(upload).name and possible & {r.student for r in theirs}:
                raise ValueError(
                    tr(
                        "Is {one} by the same student as {other}? Its name can be read in several ways. Add --gradebook "
                        "with Canvas's export, or take the numbers off the start of the student's own file name.",
                        one=upload,
                        other=other,
                    )
                )
        last = readings[-1]
        return last._replace(student=Student(PurePosixPath(upload).name.removesuffix(f"_{last.own_name}")))

    def require_certain(self, notebooks: Mapping[str, Owner], exercises: Mapping[str, Collection[str]]) -> None:
        """That these notebooks, which have one name and one id, are really one student's."""
        owners = list(notebooks.values())
        class_size = min(len({each.name for each in self._students}), len({each.id for each in self._students}))
        if self._is_confirmed or class_size >= SURELY_A_CLASS or any(owner.is_late for owner in owners):
            return
        if owners[0].student.system == "anonymous" or _are_versions(owners, must_differ=class_size < 2):
            return
        if class_size > 1 and not share_an_exercise(exercises[name] for name in notebooks):
            return
        one, other, *_ = notebooks
        raise ValueError(
            tr(
                "Are {one} and {other} one student's? If Canvas named them, add --gradebook with its export, or "
                "--names canvas. If each is another student's, add --names files.",
                one=one,
                other=other,
            )
        )


def _could_be_a_name(name: str) -> bool:
    return name == name.lower() and not NOT_A_NAME.fullmatch(name)


def _are_versions(owners: Iterable[Owner], must_differ: bool) -> bool:
    """Such as hw1 and hw1-1. One upload in two downloads counts once."""
    stems = [NOTEBOOK.sub("", name) for name, _ in {(owner.own_name, owner.attachment) for owner in owners}]
    base, *others = sorted(stems, key=len)
    return all(_extensions_of(base, others, must_differ))


def _extensions_of(base: str, others: Iterable[str], must_differ: bool) -> Iterator[bool]:
    base = re.sub(r"-\d+$", "", base)
    for other in others:
        yield bool(re.match(rf"{re.escape(base)}[\W_]", other)) or (other == base and not must_differ)
