"""A page for each student: the marks, the reasons, and the picture of what failed. It needs no other file."""

import html
import re
from base64 import b64encode
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path

from gpucourse.exercises.results import MARKS, shown
from gpucourse.grading.marks import Row
from gpucourse.grading.reporting.scores import Score, as_mark
from gpucourse.grading.reporting.sheet import printable
from gpucourse.text.language import language, tr
from gpucourse.text.saving import require_folder, write_whole

START = '<!doctype html><meta charset="utf-8"><meta name="generator" content="gpucourse grade">'
STYLE = (
    "body{font:16px/1.5 sans-serif;max-width:860px;margin:1em auto;padding:0 1em;overflow-wrap:anywhere}"
    "section{border-left:4px solid;padding:0 1em;margin:1em 0}h2{font-size:1.1em}img{max-width:100%}"
    "code{background:#8882}"
)


def require_writable(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    require_folder(folder / "page.html")


def write(folder: Path, scores: Sequence[Score]) -> None:
    """Only a page that an earlier run wrote is replaced."""
    taken: set[str] = set()  # some disks take Ann and ann for one name
    for score in scores:
        stem = re.sub(r"[^\w-]+", "_", printable(str(score.student))).strip("_")[:60] or "student"
        stems = chain([stem], (f"{stem}-{number}" for number in count(2)))
        pages = (folder / f"{each}.html" for each in stems)
        path = next(path for path in pages if path.name.casefold() not in taken and not _is_somebody_elses(path))
        taken.add(path.name.casefold())
        write_whole(path, page(score).encode(), replace=True)


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(START)) == START.encode()


def _is_somebody_elses(path: Path) -> bool:
    return path.exists() and not (path.is_file() and _is_page(path))


def page(score: Score) -> str:
    name, out_of = html.escape(printable(str(score.student))), sum(row.out_of for row in score.best.values())
    total = tr("There is no mark yet.") if score.total is None else _points(score.total, out_of)
    parts = [
        f'{START}<html lang="{language()}"><meta name="viewport" content="width=device-width">',
        f"<title>{name}</title><style>{STYLE}</style><h1>{name}</h1><p><b>{total}</b></p>",
        *(paragraph(row.reason) for row in score.rows if not row.exercise),
    ]
    if score.has_repeats:
        parts.append(paragraph(tr("You handed in several files. For each exercise, the best answer counts.")))
    for row in score.best.values():
        sign, color = MARKS.get(row.status, ("!", "#999999"))
        heading = html.escape(f"{sign} {row.exercise}: {shown(row.status)} · {_points(row.points, row.out_of)}")
        parts.append(f'<section style="border-color:{color}"><h2>{heading}</h2>{details(row)}</section>')
    return "\n".join(parts)


def details(row: Row) -> str:
    parts = [paragraph(row.reason)] if row.reason else []
    if row.status == "failed" and row.points:
        parts.append(paragraph(tr("It is right, but over its budget, so it earns a part of the points.")))
    if row.picture:
        alt = html.escape(tr("A picture of the run that failed"))
        parts.append(f'<img alt="{alt}" src="data:image/png;base64,{b64encode(row.picture).decode()}">')
    return "".join(parts)


def paragraph(text: str) -> str:
    return "<p>" + re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(printable(text))) + "</p>"


def _points(points: float, out_of: float) -> str:
    return tr("{points} of {out_of} points", points=as_mark(points), out_of=as_mark(out_of))
