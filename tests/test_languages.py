"""The Chinese edition is complete and in step, and choosing it changes nothing but words."""

import csv
import re
from pathlib import Path

import catalogues
import nbformat
import pytest
from babel.messages import Message
from fontTools.ttLib import TTFont
from markdown_it import MarkdownIt
from matplotlib import get_data_path
from support import kernel_of

from gpucourse import check, figures, gpu, hint
from gpucourse.cli.main import main
from gpucourse.course.workbook import find_lesson, fresh_copy, lessons, read
from gpucourse.text.language import CATALOGUES, language_named, language_of, speaking, tr
from gpucourse.views.canvas.scene import clipped, paragraph, text_width

CHINESE = re.compile("[\u4e00-\u9fff]")


def messages():
    return [message for file in CATALOGUES.glob("zh/*.po") for message in catalogues.read(file.stem) if message.id]


def test_no_translation_is_missing_outdated_or_faulty():
    assert not [fault for name in catalogues.sources() for fault in catalogues.faults(name)]
    assert set(CATALOGUES.rglob("*.po")) <= set(map(catalogues.path_of, catalogues.sources()))


@pytest.mark.parametrize("page", catalogues.PAGES)
def test_no_translated_page_is_behind_the_english(page):
    path, current = catalogues.stamped(page)
    assert path.read_text("utf-8") == current, "bring it up to date, then run: python tools/catalogues.py stamp"


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        (Message("Block {block}"), "missing"),
        (Message("Block {block}", "线程块 {block}", flags=["fuzzy"]), "outdated"),
        (Message("Block {block}", "线程块 {warp}"), "its fields differ"),
        (Message("{share:.0%} live", "{share} 活跃"), "its fields differ"),
        (Message("See [it](a.ipynb)", "见[这里](b.ipynb)"), "its links differ"),
        (Message("It takes 128 steps", "需要 64 步"), "it lacks the numbers ['128']"),
    ],
)
def test_the_check_of_the_catalogues_finds(message, fault):
    assert list(catalogues.faults_of(message)) == [fault]


def test_one_message_has_one_translation():
    seen = {}
    assert not [m.id for m in messages() if seen.setdefault((m.context, m.id), m.string) != m.string]


def test_the_fonts_have_every_character_of_every_message():
    dejavu = TTFont(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf")).getBestCmap()
    letters = {letter for message in messages() for letter in catalogues.texts_of(message)[1]} - {"\n"}
    for weight in ["regular", "bold"]:
        han = TTFont(CATALOGUES.parent / f"views/canvas/fonts/han-{weight}.otf").getBestCmap()
        assert {letter for letter in letters if ord(letter) not in han and ord(letter) not in dejavu} == set()


def test_chinese_is_wrapped_and_clipped_by_its_width():
    text = "线程束（warp）的 32 个通道同时执行同一条指令，即使它们不需要。" * 4
    lines = [line.text for line in paragraph(0, 0, text, 200)[0]]
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert all(text_width(line, 12, 0.55) <= 200 and line[0] not in "，。）" for line in lines)
    assert 170 < text_width(clipped(text, 200)) <= 200


@pytest.mark.parametrize("typed", ["zh", "ZH", " zh-CN ", "zh_CN.UTF-8", "中文", "Chinese", "ｚｈ"])
def test_the_language_may_be_spelt_in_many_ways(typed):
    assert language_named(typed) == "zh"


def test_an_unknown_language_is_refused_before_anything_is_written(tmp_path, capsys):
    assert main(["copy", str(tmp_path / "new"), "--language", "fr"]) == 1
    assert "en (English) or zh" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_a_space_stays_only_beside_latin():
    with speaking("zh"):
        assert [tr("{most} or {last}", most=most, last="块") for most in ["A100", "线程"]] == ["A100 或块", "线程或块"]


def test_a_chart_translates_the_labels_that_a_lessons_code_formats():
    def chart():
        return figures.bars(
            {"central server": 2, "mine": 1}, title=f"AllReduce of {10:,} kB on {4} ranks", unit="ms", caption=""
        )

    assert "AllReduce of 10 kB on 4 ranks" in chart().alt
    with speaking("zh"):
        assert all(label in chart().alt for label in ["在 4 个 rank 上对 10 kB 做 AllReduce", "中心服务器", "mine"])


def test_the_code_is_the_same_and_all_the_prose_is_chinese():
    for lesson in lessons():
        for english, chinese in zip(read(lesson, "en").cells, read(lesson, "zh").cells, strict=True):
            assert english == chinese if english.cell_type == "code" else CHINESE.search(chinese.source)


def test_bold_text_ends_where_it_should():
    # Markdown leaves the stars in when they stand between Chinese punctuation and a character.
    cells = [cell for lesson in lessons() for cell in read(lesson, "zh").cells if cell.cell_type == "markdown"]
    inline = [part for cell in cells for block in MarkdownIt().parse(cell.source) for part in block.children or []]
    assert [part.content for part in inline if part.type == "text" and "**" in part.content] == []


def test_a_verdict_changes_its_words_and_nothing_else():
    unguarded = kernel_of("values, out", "out[cuda.grid(1)] = values[cuda.grid(1)] ** 2")
    english = check("01-square", unguarded)
    with speaking("zh"):
        chinese = check("01-square", unguarded)
        assert repr(chinese).startswith("01-square：未通过") and CHINESE.search(hint("01-square"))
        assert CHINESE.search(chinese.draw().caption)
    assert (chinese.status, chinese.cause) == (english.status, english.cause)
    assert not re.search("[a-z]+ [a-z]+", re.sub("`.*?`", "", chinese.reason))


def test_full_width_typing_is_understood():
    assert gpu("ＲＴＸ　３０９０") == gpu("RTX 3090")
    assert check("０１－ｂｌｏｃｋｓ", lambda n, threads: -(-n // threads))


def test_changing_language_never_touches_a_learners_work(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("gpucourse.course.workbook.lessons", lambda: lessons()[:2])
    index, first = (tmp_path / lesson.name for lesson in lessons()[:2])
    main(["copy", str(tmp_path)])
    first.write_text(mine := first.read_text("utf-8").replace("your code here", "my code"), "utf-8")
    assert main(["copy", str(tmp_path), "--language", "zh"]) == 0
    assert first.read_text("utf-8") == mine and "从这里开始" in index.read_text("utf-8")
    assert "--reset" in capsys.readouterr().out
    assert main(["copy", str(tmp_path), "--reset", "1"]) == 0
    assert language_of(tmp_path) == "zh" and "第一个核函数" in first.read_text("utf-8")
    assert first.with_suffix(".backup-1.ipynb").read_text("utf-8") == mine


def test_hand_ins_in_both_languages_get_the_same_marks(tmp_path):
    for name, code in [("ada", "en"), ("张三 作业", "zh")]:
        notebook = nbformat.reads(fresh_copy(find_lesson("01"), solved=True, code=code), 4)
        notebook.cells.append(nbformat.v4.new_code_cell("def blocks_for(n, threads):\n    return n // threads"))
        nbformat.write(notebook, tmp_path / f"{name}.ipynb")
    assert main(["grade", str(tmp_path), "-o", str(tmp_path / "成绩.csv"), "--language", "zh"]) == 0
    rows = list(csv.DictReader((tmp_path / "成绩.csv").read_text("utf-8-sig").splitlines()))
    marks = [(row["exercise"], row["status"], row["reason"]) for row in rows]
    assert marks[: len(marks) // 2] == marks[len(marks) // 2 :] and "张三 作业" in rows[-1]["file"]
    assert {status for _, status, _ in marks} == {"passed", "failed"}
    assert all(CHINESE.search(reason) for _, status, reason in marks if status == "failed")
