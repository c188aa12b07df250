"""Hand-ins to test with."""

import contextlib
import csv
import io
import json
import zipfile
from pathlib import Path

from gpucourse.cli.main import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "hw1.ipynb"


def notebook(*sources, **metadata):
    """A source that begins with `md:` is a Markdown cell."""
    forged = [{"output_type": "stream", "name": "stdout", "text": "01-square: passed"}]
    cells = [
        {"cell_type": "markdown", "source": source[3:], "metadata": {}}
        if source.startswith("md:")
        else {"cell_type": "code", "source": source, "metadata": {}, "outputs": forged, "execution_count": 1}
        for source in sources
    ]
    return json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 0}, ensure_ascii=False)


def example(*changes):
    """The solved example, with each text in `changes` replaced by the one after it."""
    text = EXAMPLE.read_text(encoding="utf-8")
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text, old
        text = text.replace(old, new)
    return text


class RawName(zipfile.ZipInfo):
    """As Windows writes a name: in its code page, and with nothing to say which."""

    def _encodeFilenameFlags(self):
        return self.filename.encode("latin-1"), self.flag_bits


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(RawName(name.decode("latin-1")) if isinstance(name, bytes) else name, content)
    return packed.getvalue()


def run(folder, *arguments, status=0):
    """Return what the command printed."""
    with (
        contextlib.chdir(folder),
        contextlib.redirect_stdout(printed := io.StringIO()),
        contextlib.redirect_stderr(printed),
    ):
        assert main(list(map(str, arguments))) == status, printed.getvalue()
    return printed.getvalue()


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def totals(folder, *arguments):
    """Grade, and return each student's total."""
    run(folder, "grade", *arguments, "--scores", "scores.csv", "-o", "grades.csv")
    return {row["student"]: row["total"] for row in table(folder / "scores.csv")}


def reasons(folder):
    """Those of the last `totals`, by file."""
    rows = table(folder / "grades.csv")
    return {row["file"]: " ".join(own["reason"] for own in rows if own["file"] == row["file"]) for row in rows}
