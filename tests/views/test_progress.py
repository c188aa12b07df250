import json

import pytest

from gpucourse import progress
from gpucourse.cli.main import main
from gpucourse.course.progress import FILLS
from gpucourse.course.workbook import copy_lessons, find_lesson, title_of
from gpucourse.exercises.registry import exercises_of, lesson_modules
from gpucourse.exercises.results import Result
from gpucourse.views.canvas.scene import Box


def core(number):
    return [exercise.id for exercise in exercises_of(number) if exercise.level == "core"]


def save(folder, *checks):
    """Save notebooks that show these checks, with the very outputs that a check sends."""
    notebooks = {}
    for exercise, status in checks:
        cells = notebooks.setdefault(find_lesson(exercise[:2]).name, [{"cell_type": "markdown"}])
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                "IPython.display.display",
                lambda data, raw, metadata, cells=cells: cells.append(
                    {"outputs": [{"data": data, "metadata": metadata}]}
                ),
            )
            Result(exercise, status)._ipython_display_()
    for name, cells in notebooks.items():
        (folder / name).write_text(json.dumps({"cells": cells}))


def passed(*numbers):
    return [(exercise, "passed") for number in numbers for exercise in core(number)]


def test_a_fresh_copy_starts_at_the_first_lesson(tmp_path):
    copy_lessons(tmp_path)
    standing = progress(tmp_path)
    assert standing.score == f"0 of {sum(len(exercises_of(number)) for number in lesson_modules())} exercises passed"
    assert standing.next_step == f"Next: open lesson 01, {title_of('01')}."
    assert "holds no lessons" not in repr(standing)


def test_the_next_step_follows_the_learner(tmp_path):
    first, second = core("05")[:2]
    for checks, advice in [
        ([(first, "failed")], f"repair {first}"),
        ([(first, "failed"), (first, "passed")], f"exercise {second}"),
        (passed("05"), "open lesson 06"),  # not 01, and no stretch exercise holds them up
        ([*passed("05"), (core("02")[0], "failed")], f'hint("{core("02")[0]}")'),
        (passed(*list(lesson_modules())[1:]), "open lesson 01"),
        (passed(*lesson_modules()), "Every core exercise has passed"),
    ]:
        save(tmp_path, *checks)
        assert advice in progress(tmp_path).next_step


def test_a_check_without_metadata_is_read_from_its_text(tmp_path):
    output = {"data": {"text/plain": [f"{core('01')[0]}: passed\n", "  ✓ values: right"]}}
    (tmp_path / find_lesson("01").name).write_text(json.dumps({"cells": [{"outputs": [output]}]}))
    assert progress(tmp_path).score.startswith("1 of")


def test_an_exercise_that_was_replaced_still_counts(tmp_path):
    old = next(e for number in lesson_modules() for e in exercises_of(number, True) if e.replaced_by)
    save(tmp_path, (old.id, "passed"))
    statuses = {e.id: status for lesson in progress(tmp_path).lessons for e, status in lesson.statuses}
    assert statuses[old.replaced_by] == "passed" and old.id not in statuses


@pytest.mark.parametrize(
    "content", [b"", b"\xff\x00", b"[]", b"{}", b'{"cells": [1]}', b'{"cells": [{"outputs": [0]}]}']
)
def test_a_broken_notebook_is_named_and_the_rest_count(tmp_path, content):
    save(tmp_path, *passed("01"))
    (tmp_path / find_lesson("02").name).write_bytes(content)
    text = repr(progress(tmp_path))
    assert text.startswith(f"{len(core('01'))} of") and f"{find_lesson('02').name} could not be read" in text


def test_the_picture_has_a_box_for_each_exercise(tmp_path):
    save(tmp_path, *passed("01"), (core("02")[0], "failed"))
    standing = progress(tmp_path)
    scene = standing.picture()._drawing
    boxes = [shape for shape in scene.shapes if isinstance(shape, Box)][:-4]  # less the key
    assert [box.fill for box in boxes] == [
        FILLS[status] for lesson in standing.lessons for _, status in lesson.statuses
    ]
    assert max(box.x + box.width for box in boxes) < scene.width
    assert standing.next_step in standing.picture().alt


def test_the_command_looks_in_the_workbook_or_else_here(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def printed(*arguments):
        assert main(["progress", *arguments]) == 0
        return capsys.readouterr().out

    assert "holds no lessons" in printed()
    save(tmp_path, (core("01")[0], "passed"))
    assert printed().startswith("1 of")
    (tmp_path / "workbook").mkdir()
    save(tmp_path / "workbook", (core("03")[0], "failed"))
    assert f"Next: repair {core('03')[0]}" in printed() and "✗" in printed()
    assert printed(".").startswith("1 of")
    assert main(["progress", "elsewhere"]) == 1
    assert "There is no folder 'elsewhere'" in capsys.readouterr().err
