"""Decide whose each file is. Two people are never merged on a guess."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Literal

from gpucourse.grading.intake.canvas_names import CanvasNames
from gpucourse.grading.intake.collecting import FileList
from gpucourse.grading.intake.gradebooks import Gradebook
from gpucourse.grading.intake.students import Owner, Student, rows_named_in
from gpucourse.grading.notebook_files import NOTEBOOK, is_spare, share_an_exercise

Naming = Literal["canvas", "files", "one student"]  # where it is known who named the files
Steps = tuple[str, ...]
MOODLE = re.compile(r"(?:^|/)(?P<name>[^/]*?)_(?P<id>\d+)_assignsubmission_(?:file|onlinetext)_?/?(?P<own>.*)")
ZIP_FOLDER = re.compile(r"[^/]*\.zip/", re.IGNORECASE)


def owners_of(
    listing: FileList, exercises: Mapping[str, Collection[str]], book: Gradebook | None, naming: Naming | None
) -> dict[str, Owner]:
    """`exercises` has the ids in each piece of work. A module or a data file that is nobody's is left out."""
    names = [file.name for file in [*listing.files, *listing.neighbours]]
    if naming == "one student":
        own_names = {name: "/".join(PurePosixPath(name).parts[listing.root_depth :]) for name in names}
        return {name: Owner(Student("", inner_names=("",)), own_name) for name, own_name in own_names.items()}
    owners = {}
    if naming != "files":
        owners = _by_moodle(names)
        by_moodle = {str(path) for name in owners for path in [name, *PurePosixPath(name).parents]}
        canvas = CanvasNames([name for name in names if name not in by_moodle], listing.named, book, naming == "canvas")
        by_canvas = canvas.owners()
        notebooks: dict[Student, dict[str, Owner]] = defaultdict(dict)
        for name, owner in by_canvas.items():
            if exercises.get(name):
                notebooks[owner.student][name] = owner
        for own in notebooks.values():
            if len(own) > 1:
                canvas.require_certain(own, exercises)
        owners |= by_canvas
    rest = [file.name for file in listing.files if file.name not in owners]
    return owners | _by_folder(rest, listing.root_depth, exercises, book)


def _by_moodle(names: Sequence[str]) -> dict[str, Owner]:
    matches = {name: match for name in names if (match := MOODLE.search(name))}
    return {
        name: Owner(Student(match["name"], match["id"], "moodle"), ZIP_FOLDER.sub("", match["own"]))
        for name, match in matches.items()
    }


def _by_folder(
    names: Sequence[str], root_depth: int, exercises: Mapping[str, Collection[str]], book: Gradebook | None
) -> dict[str, Owner]:
    """The outermost folder that is one student's owns all that is in it. Any other notebook is a student of its own."""
    steps = {name: PurePosixPath(name).parts[root_depth:] for name in names}
    work_in: dict[Steps, list[str]] = defaultdict(list)
    for name in filter(exercises.__contains__, names):
        for depth in range(1, len(steps[name])):
            work_in[steps[name][:depth]].append(name)
    students = {}
    for folder, work in work_in.items():
        inner = tuple(sorted({_label(step) for name in work for step in steps[name][len(folder) :]}))
        if _is_one_student(_label(folder[-1]), inner, [exercises[name] for name in work if not is_spare(name)], book):
            students[folder] = inner
    homes = {
        name: next((own[:depth] for depth in range(len(own)) if own[:depth] in students), own)
        for name, own in steps.items()
    }
    homes = {name: home for name, home in homes.items() if home in students or name in exercises}
    labels = Counter(_label("/".join(home)) for home in set(homes.values()))
    owners = {}
    for name, home in homes.items():
        path = "/".join(home)
        student = Student(_label(path) if labels[_label(path)] == 1 else path, inner_names=students.get(home, ()))
        owners[name] = Owner(student, "/".join(steps[name][len(home) :] or home[-1:]))
    return owners


def _label(name: str) -> str:
    return re.sub(r"\.zip$", "", NOTEBOOK.sub("", name), flags=re.IGNORECASE)


def _is_one_student(
    folder: str, inner_names: Sequence[str], exercises: Sequence[Collection[str]], book: Gradebook | None
) -> bool:
    """By the gradebook, if that can tell. Otherwise it is, unless it has an exercise twice."""
    if book:
        by_folder = {row.mark for row in rows_named_in(folder, book)}
        by_contents = {row.mark for name in inner_names for row in rows_named_in(name, book)}
        if len(by_folder | by_contents) > 1:
            return False
        if by_folder:
            return True
        if by_contents:
            return False  # the folder is the instructor's, and the student is further in
    # A file that cannot be read may be anyone's answer to anything.
    return len(exercises) < 2 or (all(exercises) and not share_an_exercise(exercises))
