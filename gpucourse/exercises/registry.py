"""Find exercises by id: the course's own, and those that a notebook has set.

A lesson's module loads only when asked for, so the collectives never import numba.
"""

import pkgutil
import re
from functools import cache
from importlib import import_module
from importlib.resources import files

from gpucourse.exercises.exercise import Exercise
from gpucourse.text.language import tr
from gpucourse.text.spelling import choose, squash

PACKAGE = "gpucourse.exercises.lessons"
homework: dict[str, Exercise] = {}


@cache
def lesson_modules() -> dict[str, str]:
    """The number of each lesson, and its module."""
    names = sorted(module.name for module in pkgutil.iter_modules([str(files(PACKAGE))]))
    return {name[1:3]: name for name in names}


def exercises_of(lesson: str, dropped_too: bool = False) -> tuple[Exercise, ...]:
    found: tuple[Exercise, ...] = import_module(f"{PACKAGE}.{lesson_modules()[lesson]}").EXERCISES
    return tuple(exercise for exercise in found if dropped_too or not exercise.replaced_by)


def all_exercises(dropped_too: bool = False) -> list[Exercise]:
    return [exercise for lesson in lesson_modules() for exercise in exercises_of(lesson, dropped_too)]


def add(exercise: Exercise) -> Exercise:
    """Running its cell again replaces it. The course's own are found in their modules, and they alone have starters."""
    if not re.match(r"\d\d-", exercise.id):
        homework[exercise.id] = exercise
    elif not exercise.starter:
        raise ValueError(
            tr("Ids that begin with two digits and a hyphen are the course's own. Use 'hw{id}'.", id=exercise.id)
        )
    return exercise


def find(exercise_id: str) -> Exercise:
    if not isinstance(exercise_id, str):
        raise TypeError(tr('The exercise id comes first, in quotes, as in check("01-reverse", reverse).'))
    typed = squash(exercise_id)
    for name, exercise in homework.items():
        if squash(name) == typed:
            return exercise
    if homework and not typed[:1].isdigit():
        return homework[choose(exercise_id, homework, tr("exercise"))]
    ours = (
        exercises_of(typed[:2], dropped_too=True) if typed[:2] in lesson_modules() else all_exercises(dropped_too=True)
    )
    known = {exercise.id: exercise for exercise in ours}
    return known[choose(exercise_id, known, tr("exercise"), {name.lstrip("0"): name for name in known})]
