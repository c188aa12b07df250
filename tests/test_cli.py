import shutil
from unittest.mock import Mock

import nbformat
import pytest
from jupyterlab.labapp import LabApp

from gpucourse.cli.main import main
from gpucourse.course import versions, workbook
from gpucourse.course.workbook import lessons


def test_copy_clears_the_outputs(tmp_path):
    folder = tmp_path / "我的 lessons" / "new"
    assert main(["copy", str(folder)]) == 0
    assert sorted(path.name for path in folder.iterdir()) == [lesson.name for lesson in lessons()]
    for path in folder.iterdir():
        notebook = nbformat.read(path, as_version=4)
        nbformat.validate(notebook)
        assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


def test_copy_never_overwrites_and_restores_what_is_missing(tmp_path, capsys):
    main(["copy", str(tmp_path)])
    mine, deleted = sorted(tmp_path.iterdir())[:2]
    mine.write_text("my work")
    deleted.unlink()
    main(["copy", str(tmp_path)])
    assert mine.read_text() == "my work"
    assert deleted.exists()
    assert "Copied 1 notebook " in capsys.readouterr().out


def test_copying_onto_a_file_is_a_message(tmp_path, capsys):
    (tmp_path / "taken").write_text("mine")
    assert main(["copy", str(tmp_path / "taken")]) == 1
    assert "Name a folder" in capsys.readouterr().err
    assert (tmp_path / "taken").read_text() == "mine"


@pytest.mark.parametrize(
    ("typed", "folder", "passed"),
    [
        ([], "workbook", []),
        (["--port", "9000"], "workbook", ["--port", "9000"]),
        (["a", "--no-browser"], "a", ["--no-browser"]),
    ],
)
def test_lab_copies_and_passes_other_options_on(tmp_path, monkeypatch, typed, folder, passed):
    server = Mock()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(LabApp, "initialize_server", Mock(return_value=server))
    main(["lab", *typed])
    assert (tmp_path / folder / "01-first-kernel.ipynb").exists()
    server.start.assert_called_once()
    argv = LabApp.initialize_server.call_args.kwargs["argv"]
    assert argv[0] == f"--ServerApp.root_dir={(tmp_path / folder).resolve()}"
    assert argv[2:] == ["--allow-root", *passed]
    assert shutil.which("gpucourse")


@pytest.mark.parametrize("typed", ["05", "5", "Coalescing", "work/05-coalescing.ipynb"])
def test_reset_restores_one_lesson_and_keeps_every_backup(tmp_path, typed):
    main(["copy", str(tmp_path)])
    lesson, other = tmp_path / "05-coalescing.ipynb", tmp_path / "06-shared-memory.ipynb"
    fresh = lesson.read_bytes()
    other.write_text("other work")
    for work in ["first try", "second try"]:
        lesson.write_text(work)
        assert main(["copy", str(tmp_path), "--reset", typed]) == 0
    assert lesson.read_bytes() == fresh
    assert [path.read_text() for path in sorted(tmp_path.glob("05*backup*"))] == ["first try", "second try"]
    assert other.read_text() == "other work"


def test_reset_of_an_unknown_lesson_moves_nothing(tmp_path, capsys):
    main(["copy", str(tmp_path)])
    assert main(["copy", str(tmp_path), "--reset", "05", "99"]) == 1
    assert "Unknown lesson '99'" in capsys.readouterr().err
    assert not list(tmp_path.glob("*backup*"))


def test_gpu_prints_the_tables_or_near_matches(capsys):
    assert main(["gpu", "rtx", "3090"]) == 0
    assert "GeForce RTX 3090: compute capability 8.6" in capsys.readouterr().out
    assert main(["gpu", "rtx 3095"]) == 1
    assert "GeForce RTX 3090" in capsys.readouterr().err


def test_a_folder_after_the_options_is_refused_before_anything_is_copied(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["lab", "--no-browser", "mine"]) == 1
    assert "gpucourse lab mine --no-browser" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_reset_in_the_wrong_folder_writes_nothing(tmp_path, capsys):
    assert main(["copy", str(tmp_path), "--reset", "15"]) == 1
    assert "holds no lessons" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_an_interrupted_copy_leaves_no_half_lesson(tmp_path, monkeypatch):
    def half(path, content):
        with path.open("wb") as file:
            file.write(content[:100])
        raise KeyboardInterrupt

    monkeypatch.setattr(type(tmp_path), "write_bytes", half)
    assert main(["copy", str(tmp_path)]) == 130
    assert not list(tmp_path.iterdir())


def test_a_corrected_lesson_replaces_an_untouched_copy_and_is_offered_for_another(tmp_path, monkeypatch, capsys):
    main(["copy", str(tmp_path)])
    ran, answered = tmp_path / "03-warps.ipynb", tmp_path / "04-divergence.ipynb"
    notebook = nbformat.read(ran, 4)
    next(cell for cell in notebook.cells if cell.cell_type == "code").execution_count = 1
    nbformat.write(notebook, ran)
    answered.write_text(mine := answered.read_text(encoding="utf-8").replace("...", "pass"), encoding="utf-8")
    main(["copy", str(tmp_path)])
    assert "were corrected" not in capsys.readouterr().out and nbformat.read(ran, 4) == notebook

    def corrected(lesson, code="", read=workbook.read):
        notebook = read(lesson, code)
        if lesson.name in (ran.name, answered.name):
            notebook.cells[-1].source += " Erratum."
        return notebook

    monkeypatch.setattr(workbook, "read", corrected)
    main(["copy", str(tmp_path)])
    printed = capsys.readouterr().out
    assert "up to date now: 03." in printed and "after you began them: 04." in printed
    assert "Erratum" in ran.read_text(encoding="utf-8") and answered.read_text(encoding="utf-8") == mine


def test_a_copy_from_a_release_with_no_stamp_is_recognised(tmp_path, monkeypatch):
    cells = [nbformat.v4.new_markdown_cell("# 03 · An earlier lesson")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path := tmp_path / "03-warps.ipynb")
    assert len(versions.unstamped_versions()[path.name]) >= 4  # two languages, solved and not
    assert workbook.copy_lessons(tmp_path, only=[workbook.find_lesson("03")]).kept == [path.name]
    monkeypatch.setitem(
        versions.unstamped_versions(), path.name, [versions.Version(versions.fingerprint_of(cells), False)]
    )
    assert workbook.copy_lessons(tmp_path, only=[workbook.find_lesson("03")]).updated == [path.name]
