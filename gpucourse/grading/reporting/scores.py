"""From a row for each file and exercise to a score for each student."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpucourse.grading.intake.students import Owner, Student
from gpucourse.grading.marks import INTERRUPTED, Row
from gpucourse.grading.reporting import sheet

STATUSES = ["error", "not attempted", "failed", "passed"]  # from the least that can be said to the best


@dataclass(frozen=True)
class Score:
    """`rows` are those of all the student's files. Every mark that is written anywhere comes through here."""

    student: Student
    rows: Sequence[Row]
    is_late: bool = False

    def __post_init__(self) -> None:
        for row in self.rows:
            if not 0 <= row.points <= row.out_of:
                raise ValueError(f"{row.file}: {row.points} is not a mark out of {row.out_of}.")

    @property
    def best(self) -> dict[str, Row]:
        """For each exercise. Nothing in a download says for certain which of two files was meant."""
        attempts = defaultdict(list)
        for row in self.rows:
            if row.exercise:
                attempts[row.replaced_by or row.exercise].append(row)
        best = (max(rows, key=lambda row: (row.points, STATUSES.index(row.status))) for rows in attempts.values())
        return {row.exercise: row for row in best}

    @property
    def total(self) -> float | None:
        """None is not 0: nothing could be graded, or the grading was cut short."""
        if all(row.status == "error" for row in self.rows) or any(row.cause == INTERRUPTED for row in self.rows):
            return None
        return sum(row.points for row in self.best.values())

    @property
    def has_repeats(self) -> bool:
        return sum(bool(row.exercise) for row in self.rows) > len(self.best)


def scores_of(rows: Sequence[Row], owners: Mapping[str, Owner]) -> list[Score]:
    groups = defaultdict(list)
    for row in rows:
        groups[owners[row.file].student].append(row)
    return [Score(who, own, any(owners[row.file].is_late for row in own)) for who, own in sorted(groups.items())]


def total_points(scores: Iterable[Score]) -> float:
    """Of all the exercises that anyone has."""
    rows = (row for score in scores for row in score.rows)
    return sum({row.replaced_by or row.exercise: row.out_of for row in rows}.values())


def as_mark(points: float | None) -> str:
    return "" if points is None else f"{round(points, 2):.10g}"


def require_writable(path: Path) -> None:
    sheet.require_writable(path, lambda headings: (headings[0], headings[-1]) == ("student", "total"))


def write(path: Path, scores: Sequence[Score]) -> None:
    exercises = list(dict.fromkeys(row.exercise for score in scores for row in score.rows if row.exercise))
    lines = [["student", *exercises, "total"]]
    for score in scores:
        marks = {name: row.points for name, row in score.best.items() if row.status != "error"}
        lines.append([sheet.as_text(str(score.student)), *map(as_mark, [*map(marks.get, exercises), score.total])])
    sheet.write_table(path, lines)
