"""Decide where a lesson's slides begin, from its headings and from how tall its cells are."""

import base64
import io
import math
import re
from itertools import pairwise

from nbformat import NotebookNode
from PIL import Image

HEADING = re.compile(r"^#{1,3} ", re.MULTILINE)
ROOM = 32  # lines on a slide
LINE_BYTES = 110  # bytes, since a Chinese character takes three of them and is about as wide as two letters
LINE_PIXELS = 22
MIN_LINES = 3  # a slide with no more than a heading does not end
PROSE_LINE, BLANK_LINE = 1.2, 0.6  # their heights, in lines of code


def mark_slides(notebook: NotebookNode) -> None:
    """Write the breaks into the cells' metadata, where nbconvert looks for them. It needs the outputs."""
    used = math.inf
    for cell, following in pairwise([*notebook.cells, None]):
        assert cell is not None
        lines = _lines(cell)
        opens_section = cell.cell_type == "markdown" and HEADING.match(cell.source)
        gives_answer_away = cell.get("outputs") and following and following.source.startswith("<details")
        may_break = lines > 0 and used > MIN_LINES
        if opens_section or (may_break and (gives_answer_away or used + lines > ROOM)):
            cell.metadata.setdefault("slideshow", {"slide_type": "slide"})
            used = 0
        used += lines


def _lines(cell: NotebookNode) -> float:
    if cell.cell_type == "code":
        return float(len(cell.source.splitlines()) + 1 + sum(map(_output_lines, cell.outputs)))
    if cell.source.startswith("<details"):
        return 0  # an answer stays with the run that it explains
    return 1 + sum(map(_prose_lines, cell.source.splitlines()))


def _prose_lines(paragraph: str) -> float:
    if not paragraph:
        return BLANK_LINE
    return PROSE_LINE * math.ceil(len(paragraph.encode()) / LINE_BYTES)


def _output_lines(output: NotebookNode) -> float:
    data = output.get("data", {})
    if "image/png" in data:
        width, height = Image.open(io.BytesIO(base64.b64decode(data["image/png"]))).size
        return float(height / width * output.metadata.get("image/png", {}).get("width", width) / LINE_PIXELS)
    return max(1, len((output.get("text") or data.get("text/plain", "")).splitlines()))
