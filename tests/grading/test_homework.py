"""A class hands in the worked example through Canvas."""

import nbformat
import pytest
from grading.classroom import EXAMPLE, example, notebook, run, table, zipped

from gpucourse.grading.homework import assignments, releasing

WARPS = "def warps_in(blocks, threads):\n    return blocks * -(-threads // 32)"
IN_CHINESE = "import os\nos.environ['GPUCOURSE_LANGUAGE'] = 'zh'"
RACY = example("__syncthreads();", "")
EXPORT = (
    "Student,ID,SIS User ID,Section,Quiz (7),hw1 (8),Current Score\r\n"
    "    Points Possible,,,,5.00,30.00,(read only)\r\n"
    '"Ames, Ann",1,007,A,5.00,{},\r\n"Berg, Bo",2,008,A,,{},\r\n"Cole, Cy",3,009,A,,{},\r\n张伟,4,010,A,,{},\r\n'
    '"Eng, Ed",5,011,A,,{},\r\n"Fox, Fay",6,012,A,,{},\r\n"Gil, Gus",7,013,A,,,\r\n"Ho, Hal",8,014,A,,,\r\n'
    '"Ito, Ida",9,015,A,,,\r\n'
)


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("canvas")
    slow = "for i in range(cuda.grid(1) * 16, min(out.size, cuda.grid(1) * 16 + 16))"
    files = {
        "amesann_1_101_hw1.ipynb": example(),
        "bergbo_LATE_2_102_hw1.ipynb": RACY,
        "bergbo_LATE_2_103_hw1-1.ipynb": example("__syncthreads();", "", "sectors = 12", "sectors = '<b>'"),
        "colecy_3_104_hw1.ipynb": example(
            *("for i in range(cuda.grid(1), out.size, cuda.gridsize(1))", slow),
            *("[sectors_per_request(4)]", "[]", "points=10", "points=99"),
            *("(threads + 31) // 32", "threads // 32", "yield (10, 33), 20", "pass", "yield (7, 1), 7", "pass"),
        ),
        "张伟_4_105_作业.zip".encode("gbk"): zipped(
            {
                "作业\\hw1.ipynb".encode("gbk"): notebook(
                    IN_CHINESE,
                    "import mine\nsectors = mine.TWELVE if os.environ.get('GPUCOURSE_LANGUAGE') != 'zh' else 0",
                    WARPS.replace("return", "print('线程束')\n    return"),
                ),
                "作业\\mine.py".encode("gbk"): "TWELVE = 12",
            }
        ),
        "enged_5_106_hw1.ipynb": notebook(f"md:{WARPS}", "def gather（p):\n    return []", "sectors = 12"),
        "foxfay_6_107_hw1.ipynb": nbformat.writes(releasing.student_copy(assignments.load(EXAMPLE))),
        "gilgus_7_108_hw1.pdf": "%PDF",
        "hohal_8_109_hw1.ipynb": "",
        "dropped_99_110_hw1.ipynb": notebook("sectors = 12"),
        "amesann_1_111_notes.docx": "",
    }
    (folder / "submissions.zip").write_bytes(zipped(files))
    (folder / "export.csv").write_bytes(EXPORT.format(*[""] * 6).encode())
    (folder / "pages").mkdir()
    (folder / "pages/amesann_1.html").write_text("mine")
    outputs = ["-o", "grades.csv", "--scores", "scores.csv", "--feedback", "pages", "--gradebook", "export.csv"]
    return folder, run(folder, "grade", "submissions.zip", "--assignment", EXAMPLE, *outputs)


def test_each_student_has_one_row_and_edited_cases_change_no_mark(graded):
    rows = table(graded[0] / "scores.csv")
    assert list(rows[0]) == ["student", "hw1-saxpy", "hw1-flip", "hw1-sectors", "hw1-warps", "hw1-gather", "total"]
    assert [",".join(row.values()) for row in rows] == [
        "amesann (1),10,8,2,4,6,30",
        "bergbo (2),10,0,2,4,6,22",
        "colecy (3),5,8,2,0,6,21",
        "dropped (99),0,0,2,0,0,2",
        "enged (5),0,0,2,0,0,2",
        "foxfay (6),0,0,0,0,0,0",
        "gilgus (7),,,,,,",
        "hohal (8),,,,,,",
        "张伟 (4),0,0,2,4,0,6",
    ]


def test_the_gradebook_changes_only_in_the_marks_and_the_rest_are_listed(graded):
    folder, printed = graded
    assert (folder / "export.graded.csv").read_bytes() == EXPORT.format(30, 22, 21, 6, 2, 0).encode()
    assert (folder / "export.csv").read_bytes() == EXPORT.format(*[""] * 6).encode()
    for line in [
        "dropped (99): no row is theirs. Their mark is 2.",
        "gilgus (7): what they handed in was not graded.",
        "with no hand-in:\n  Ito, Ida (9)\n",
        "no points taken off:\n  bergbo (2)\n",
        "for each exercise:\n  bergbo (2)\n",
        "Not graded:\n  submissions.zip/张伟_4_105_作业.zip/作业/mine.py\n  submissions.zip/amesann_1_111_notes.docx\n",
        "7 students have marks, out of 30: lowest 0, median 6, mean 11.86, highest 30.",
        "hw1-flip: 1 of 7 failed, and 4 did not attempt it\n    1 like this: safety: race",
    ]:
        assert line in printed, printed


def test_a_markdown_cell_and_a_full_width_bracket_are_told(graded):
    rows = {row["exercise"]: row for row in table(graded[0] / "grades.csv") if "enged" in row["file"]}
    assert "`warps_in` is in a Markdown or raw cell" in rows[""]["reason"] and "Markdown or raw" in graded[1]
    assert rows["hw1-gather"]["status"] == "failed" and "（" in rows["hw1-gather"]["reason"]


def test_each_student_has_a_page_with_the_picture_of_what_failed(graded):
    pages = {path.stem: path.read_text(encoding="utf-8") for path in (graded[0] / "pages").iterdir()}
    assert len(pages) == 10 and pages["amesann_1"] == "mine"
    assert "30 of 30 points" in pages["amesann_1-2"] and "<img" not in pages["amesann_1-2"]
    assert pages["bergbo_2"].count('src="data:image/png;base64,iVBOR') == 1 and "race" in pages["bergbo_2"]
    assert "5 of 10 points" in pages["colecy_3"] and "<img" in pages["colecy_3"]
    assert "The file is empty" in pages["hohal_8"] and "no mark yet" in pages["hohal_8"]
