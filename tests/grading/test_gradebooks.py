"""Whose each file is, and where its mark goes. No notebook runs here."""

from itertools import permutations
from pathlib import Path

import pytest
from grading.classroom import run, zipped

from gpucourse.grading import notebook_files
from gpucourse.grading.intake import archives, gradebooks
from gpucourse.grading.intake.collecting import collect
from gpucourse.grading.intake.students import Student
from gpucourse.grading.marks import Row
from gpucourse.grading.reporting import feedback, filling, scores
from gpucourse.grading.reporting.scores import Score

CANVAS = "Student,ID,Section,hw1 (8),Quiz (9)\n  Points Possible,,,10.00,5.00\n{},12,A,{},1.50\nBo,13,A,,\n"
MOODLE = (
    'Identifier,"Full name","Email address",Status,Grade,"Maximum Grade","Last modified (grade)","Feedback comments"\n'
    '"Participant 12","{}",a@b.c,Submitted,{},10.00,-,"Two\nlines, ""quoted"""\n"Participant 13",Bo,,Late,,10.00,-,\n'
)
CHINESE = (
    "标识符,姓名,状态,成绩,最高分,上次修改（评分）\n参与人12,{},已提交,{},10.00,-\n参与人13,李娜,没有作业,,10.00,-\n"
)


def score(name, id="", system="", points=7.5):
    return Score(Student(name, id, system), [Row("f", "e", "passed", "", points=points, out_of=10)])


def filled(tmp_path, content, *students, column="hw1"):
    (tmp_path / "book.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    book = gradebooks.read(tmp_path / "book.csv", None, column)
    return filling.fill(book, students, filling.scale_of(book, 10, False))


RESAVED = {
    "as it came": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "a title and empty rows": lambda text: f"Autumn term,,\n,,\n{text},,,\n\n",
    "empty columns": lambda text: text.replace("\n", ",,\n"),
    "sep line": lambda text: "sep=,\n" + text,
}


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
@pytest.mark.parametrize(
    ("template", "system", "name", "encoding"),
    [
        (CANVAS, "canvas", "张镕", "utf-8-sig"),
        (CANVAS, "canvas", "张镕", "utf-16"),
        (CANVAS, "canvas", "张镕", "gb18030"),
        (MOODLE, "moodle", "Jürgen O'Müller", "utf-8"),
        (MOODLE, "moodle", "Jürgen O'Müller", "cp1252"),
        (CHINESE, "moodle", "张镕", "utf-8-sig"),
        (CHINESE, "moodle", "张镕", "gb18030"),
    ],
    ids=lambda value: value[:8],
)
def test_a_resaved_sheet_changes_in_one_cell(tmp_path, template, system, name, encoding, resave):
    before, after = (resave(template.format(name, mark)).encode(encoding) for mark in ("", "7.5"))
    result = filled(tmp_path, before, score(name.replace("'", ""), "12", system))
    assert (result.content, result.doubts, len(result.absent)) == (after, [], 1)


def test_a_row_that_lost_its_empty_cells_gets_them_back(tmp_path):
    assert filled(tmp_path, "Student,ID,Section,A (1)\nBo,13\n", score("bo", "13", "canvas")).content.endswith(
        b"13,,7.5\n"
    )


@pytest.mark.parametrize(
    ("sheet", "students", "doubt"),
    [
        (CANVAS.format("Ann", "EX"), [score("ann", "12", "canvas")], "has EX already"),
        (CANVAS.format("Ann", "9"), [score("ann", "12", "canvas")], "has 9 already"),
        (CANVAS.format("Ann", ""), [score("Ann", "12", "moodle")], "no row"),
        (CANVAS.format("Ann", ""), [score("anon", "12", "anonymous")], "no row"),
        (CANVAS.format("Ann", ""), [score("Anne")], "no row"),
        (CANVAS.format("Bo", ""), [score("bo")], "several rows"),
        (CANVAS.format("Ann", ""), [score("a/ann"), score("b/12")], "the same row"),
        (MOODLE.format("Ann", ""), [score("Group A", "12", "moodle")], "no row"),
    ],
)
def test_nothing_is_guessed(tmp_path, sheet, students, doubt):
    result = filled(tmp_path, sheet, *students)
    assert result.content == sheet.encode() and all(doubt in line for line in result.doubts)
    assert len(result.doubts) == len(students)


@pytest.mark.parametrize(
    "student", [score("Participant", "12", "moodle"), score("张伟", "12", "moodle"), score("a@b.c")]
)
def test_blind_marking_a_name_that_excel_lost_and_an_exact_name_are_matched(tmp_path, student):
    assert filled(tmp_path, MOODLE.format("??", ""), student).content == MOODLE.format("??", 7.5).encode()


def test_the_column_and_its_points_are_never_guessed(tmp_path):
    (path := tmp_path / "book.csv").write_text(CANVAS.format("Ann", ""))
    with pytest.raises(ValueError, match=r"--column one of: hw1 \(8\); Quiz \(9\)"):
        gradebooks.read(path, None, "homework")
    assert {gradebooks.read(path, typed).column for typed in ["QUIZ", "9", "Quiz (9)"]} == {4}
    with pytest.raises(ValueError, match="out of 5, and the exercises have 10"):
        filling.scale_of(gradebooks.read(path, "quiz"), 10, False)
    assert filling.scale_of(gradebooks.read(path, "quiz"), 10, True) == 0.5
    path.write_text(MOODLE.format("Ann", "").replace("10.00", "Good"))
    with pytest.raises(ValueError, match="'Good' for the highest mark"):
        gradebooks.read(path, None)
    path.write_text(MOODLE.format("Ann", "").replace(",Grade,", ",Bewertung,"))
    with pytest.raises(ValueError, match="--column"):
        gradebooks.read(path, None)
    assert gradebooks.read(path, "bewertung").out_of == 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--gradebook", "mine.csv"], "neither a Canvas"),
        (["--gradebook", "a.zip"], "is a workbook"),
        (["--gradebook", "book.csv", "--column", "hw1"], "book.graded.csv exists"),
        (["--scores", "book.csv"], "is not a grade sheet"),
        (["--scores", "x.csv", "-o", "x.csv"], "the same file"),
        (["--rescale"], "go with --gradebook"),
        (["cut.zip"], "not a whole zip"),
    ],
)
def test_bad_options_are_refused_before_any_grading(tmp_path, arguments, message):
    (tmp_path / "a.zip").write_bytes(whole := zipped({"a.ipynb": ""}))
    (tmp_path / "cut.zip").write_bytes(whole[:40])
    for name, text in {
        "mine": "a,b",
        "book": CANVAS.format("Ann", ""),
        "book.graded": CANVAS.format("Edited", ""),
    }.items():
        (tmp_path / f"{name}.csv").write_text(text)
    assert message in run(tmp_path, "grade", "a.zip", *arguments, status=1)


def test_a_zip_stays_in_its_folder_and_its_limits_and_its_names_stay_distinct(tmp_path, monkeypatch):
    monkeypatch.setattr(notebook_files, "MAX_MEGABYTES", 0.001)
    names = [
        "张伟".encode("gbk"),
        "王昞".encode("gbk"),
        "Müller".encode("cp437"),
        "李娜".encode(),
        b"../../up",
        b"/root",
    ]
    files = {name + b".ipynb": "" for name in names} | {"__MACOSX/._a.ipynb": "", "../../up.py": ""}
    files |= {"big.ipynb": "x" * 1001, "damaged.ipynb": "y" * 600}
    (tmp_path / "a.zip").write_bytes(zipped(files).replace(b"yyyy", b"YYYY"))
    (scratch := tmp_path / "deep/scratch").mkdir(parents=True)
    files = collect([tmp_path / "a.zip"], scratch).files
    stems = [Path(file.name).stem for file in files if file.path and file.name.endswith(".ipynb")]
    assert stems == ["张伟", "王昞", "Müller", "李娜", "up", "root"]
    assert [file.trouble[:19] for file in files if file.trouble] == ["The file is over 0.", "The file is damaged"]
    monkeypatch.setattr(archives, "MAX_GIGABYTES", 1e-7)
    with pytest.raises(ValueError, match="Grade the class in parts"):
        collect([tmp_path / "a.zip"], scratch)
    assert [path for path in tmp_path.rglob("*.*") if not path.is_relative_to(scratch)] == [tmp_path / "a.zip"]


def test_a_students_text_stays_text_and_like_names_get_a_page_each(tmp_path):
    rows = [Row("f", "e", "failed", "<script>`<b>`")]
    students = [Score(Student(name), rows) for name in ["../<i>Ann", "../<i>ann", "=1+1"]]
    feedback.write(tmp_path, students)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1_1.html", "i_Ann.html", "i_ann-2.html"]
    assert not any(
        tag in (tmp_path / "i_Ann.html").read_text(encoding="utf-8") for tag in ["<script", "<i>", "<code><b>"]
    )
    scores.write(tmp_path / "s.csv", students)
    assert b"\n'=1+1," in (tmp_path / "s.csv").read_bytes()


def test_canvas_with_split_names_and_moodle_in_any_order(tmp_path):
    split = "LastName,FirstName,ID,Section,hw1 (8)\n    Points Possible,,,,10.00\nAmes,Ann,12,A,{}\nBerg,Bo,13,A,\n"
    for student in [score("amesann", "12", "canvas"), score("Ann Ames"), score("ames_ann")]:
        assert filled(tmp_path, split.format(""), student).content == split.format(7.5).encode()
    columns = [
        ["Identifier", "Participant 12", "Participant 13"],
        ["Full name", "Ann Ames", "Bo Berg"],
        ["Group", "Group 1", "Group 2"],
        ["Grade", "{}", ""],
        ["Maximum Grade", "10.00", "10.00"],
    ]
    for order in permutations(columns):
        text = "".join(",".join(row) + "\n" for row in zip(*order, strict=True))
        result = filled(tmp_path, text.format(""), score("Ann Ames", "12", "moodle"))
        assert result.content == text.format(7.5).encode(), text


@pytest.mark.parametrize("points", [-1, 10.5, 500, float("nan")])
def test_a_mark_outside_its_range_cannot_be_written(points):
    with pytest.raises(ValueError, match="is not a mark out of 10"):
        score("Ann", points=points)
