"""Make a hand-in of each notebook: its code, its student, and the only files that it may read."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path, PurePosixPath

from gpucourse.grading.intake import notebooks
from gpucourse.grading.intake.archives import File, is_zip
from gpucourse.grading.intake.collecting import FileList
from gpucourse.grading.intake.gradebooks import Gradebook
from gpucourse.grading.intake.notebooks import Notebook
from gpucourse.grading.intake.owners import Naming, owners_of
from gpucourse.grading.intake.students import Owner, Student
from gpucourse.grading.marks import HomeworkOutline, Row, trouble
from gpucourse.grading.notebook_files import (
    ARCHIVE,
    MAX_MEGABYTES,
    Unreadable,
    is_notebook,
    is_spare,
    share_an_exercise,
)
from gpucourse.text.language import tr

INDEX = "00"  # it has no exercise, but a student has only one
SOURCES = (".py", ".cu", ".cuh", ".h")
# What Canvas and browsers add to a name that they have seen.
COPY_NUMBER = re.compile(r"(-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|-\d+| ?\(\d+\))+(?=\.\w+$)")
Files = dict[PurePosixPath, Path]  # each by the name that it has in a hand-in's own folder


@dataclass(frozen=True)
class HandIn:
    name: str
    notebook: Notebook
    folder: PurePosixPath = PurePosixPath()  # where it lies among its `files`
    files: Files = field(default_factory=dict)


@dataclass(frozen=True)
class Pile:
    """Each file is in one of the first three, so that no student goes missing in silence."""

    hand_ins: list[HandIn]
    refused: list[Row]
    passed_over: list[str]
    owners: dict[str, Owner]


@dataclass(frozen=True)
class Sorter:
    """`is_own_work` is for a learner's progress report, where all that lies beside a notebook is theirs."""

    listing: FileList
    read: Callable[[Path], Notebook]
    book: Gradebook | None = None
    naming: Naming | None = None
    handouts: Mapping[str, Path] = field(default_factory=dict)
    is_own_work: bool = False

    def pile(self) -> Pile:
        read, refused = self._read_all()
        exercises = {name: [task.id for task in notebook.tasks] or [INDEX] for name, notebook in read.items()}
        exercises |= {row.file: [] for row in refused}
        owners = owners_of(self.listing, exercises, self.book, self.naming)
        by_student = defaultdict(list)
        for file in [*self.listing.files, *self.listing.neighbours]:
            if file.name in owners:
                by_student[owners[file.name].student].append(file)
        hand_ins = []
        for name, notebook in read.items():
            try:
                hand_ins.append(self._hand_in(name, notebook, owners, by_student[owners[name].student]))
            except Unreadable as error:
                refused.append(trouble(name, str(error)))
        with_work = {owners[name].student for name in exercises}
        refused += self._students_with_no_notebook(owners, with_work)
        return Pile(hand_ins, refused, self._passed_over({*read, *(row.file for row in refused)}), owners)

    def _read_all(self) -> tuple[dict[str, Notebook], list[Row]]:
        read, refused = {}, []
        for name, path, why_not in filter(self.listing.is_work, self.listing.files):
            try:
                if ARCHIVE.search(name):
                    raise Unreadable(tr("This is an archive. Unpack it, and grade the notebooks inside."))
                if why_not or path is None:
                    raise Unreadable(why_not)
                read[name] = self.read(path)
            except Unreadable as error:
                refused.append(trouble(name, str(error)))
        return read, refused

    def _students_with_no_notebook(self, owners: Mapping[str, Owner], known: set[Student]) -> Iterator[Row]:
        for file in self.listing.files:
            if file.name in owners and owners[file.name].student not in known:
                known.add(owners[file.name].student)
                yield trouble(file.name, tr("This student handed in no notebook. Ask for the .ipynb file."))

    def _passed_over(self, with_rows: set[str]) -> list[str]:
        names = [file.name for file in self.listing.files]
        unpacked = {str(folder) for name in names for folder in PurePosixPath(name).parents}
        return [name for name in names if name not in with_rows and name not in unpacked]

    def _hand_in(self, name: str, notebook: Notebook, owners: Mapping[str, Owner], own: Sequence[File]) -> HandIn:
        own_name = owners[name].own_name
        folder = PurePosixPath(own_name if _stays_inside(own_name) else "").parent
        files = {folder / handout: path for handout, path in self.handouts.items()}
        if len(own) == 1 and not owners[name].student.system and not owners[name].student.inner_names:
            files = self._loose_files(name, notebook, owners) | files
        return nested_hand_in(name, notebook, folder, files | _under_own_names(name, own, owners))

    def _loose_files(self, name: str, notebook: Notebook, owners: Mapping[str, Owner]) -> Files:
        """For a notebook with no folder of its own: those beside it that it names, unless they may be a classmate's."""
        folder = PurePosixPath(name).parent
        beside = {
            PurePosixPath(file.name).relative_to(folder): file
            for file in [*self.listing.files, *self.listing.neighbours]
            if file.path and PurePosixPath(file.name).is_relative_to(folder)
        }
        loose = {
            own_name: file.path
            for own_name, file in beside.items()
            if file.path and file.name not in owners and not is_notebook(file.name) and not is_zip(file.name)
        }
        used = _named_in("\n".join(notebook.code), loose)
        used = {own_name: path for own_name, path in used.items() if str(own_name) not in self.handouts}
        if used and not self.is_own_work and self._is_shared(beside):
            raise Unreadable(
                tr(
                    "It uses {file}, which lies among several students' notebooks, and so may be anyone's. Put this "
                    "student's files in a folder of their own, with only one notebook for each exercise.",
                    file=next(iter(used)),
                )
            )
        return used

    def _is_shared(self, beside: Mapping[PurePosixPath, File]) -> bool:
        exercises = []
        for own_name, file in beside.items():
            if file.path and is_notebook(file.name) and len(own_name.parts) == 1 and not is_spare(file.name):
                with suppress(Unreadable):
                    exercises.append([task.id for task in self.read(file.path).tasks])
        return share_an_exercise(exercises)


def nested_hand_in(name: str, notebook: Notebook, folder: PurePosixPath, files: Files) -> HandIn:
    """Deep enough in its scratch folder for a handout such as ../data/x.npy to lie inside that."""
    depth = max((own_name.parts.count("..") for own_name in files), default=0)
    top = PurePosixPath(*["homework"] * depth)
    nested = {PurePosixPath(posixpath.normpath(top / own_name)): path for own_name, path in files.items()}
    return HandIn(name, notebook, top / folder, nested)


def homework_sorter(listing: FileList, outline: HomeworkOutline) -> Sorter:
    handouts = {name: Path(outline.folder, name) for name in outline.handouts}
    listing = listing.without([*handouts.values(), *(Path(outline.folder, name) for name in outline.secrets)])
    return Sorter(listing, cache(partial(notebooks.read, homework=outline.tasks)), handouts=handouts)


def _named_in(code: str, files: Files) -> Files:
    """Those that the code imports or names, and those that they do. One that it writes itself is not needed."""
    written = set(re.findall(r"%%(?:write)?file +(\S+)", code))
    waiting = {name: path for name, path in files.items() if str(name) not in written and _is_small(path)}
    found: Files = {}
    while new := {name: path for name, path in waiting.items() if name not in found and _names(code, name)}:
        found |= new
        sources = [path for name, path in new.items() if name.suffix in SOURCES]
        code = "\n".join(path.read_text("utf-8", "replace") for path in sources)
    return found


def _names(code: str, file: PurePosixPath) -> bool:
    module = re.escape(file.parts[0].removesuffix(".py"))
    if file.suffix == ".py" and re.search(rf"\b(from +|import +([\w. ]+, *)*|%run +){module}\b", code):
        return True
    return bool(re.search(rf"""["'/]{re.escape(file.name)}["']""", code))


def _under_own_names(notebook: str, own: Sequence[File], owners: Mapping[str, Owner]) -> Files:
    """`helpers-1.py` is also there as `helpers.py`. Of several with one name, the closest to the notebook counts."""
    candidates = []
    for name, path, _ in own:
        if path and _is_small(path):
            owner = owners[name]
            is_beside = PurePosixPath(name).parent == PurePosixPath(notebook).parent
            closeness = -abs(owner.attachment - owners[notebook].attachment), owner.attachment
            for own_name in {owner.own_name, COPY_NUMBER.sub("", owner.own_name)}:
                # data.npy and data-1.npy may be two files, but nobody names a module helpers-1.py.
                is_its_name = own_name == owner.own_name or own_name.endswith(SOURCES)
                candidates.append(((is_beside, is_its_name, closeness, own_name == owner.own_name), own_name, path))
    return {PurePosixPath(own_name): path for _, own_name, path in sorted(candidates) if _stays_inside(own_name)}


def _stays_inside(own_name: str) -> bool:
    path = Path(own_name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def _is_small(path: Path) -> bool:
    return path.is_file() and path.stat().st_size <= MAX_MEGABYTES * 10**6
