"""Lay out the text of a report, in either language."""

import textwrap
from collections.abc import Mapping

from gpucourse.text.widths import columns, padded, wrapped

WIDTH = 100


def paragraph(text: str, margin: str = "") -> str:
    """The first line starts with `margin`, and the others are indented as far."""
    indent = " " * int(columns(margin))
    if columns(margin + text) <= len(margin + text):
        return textwrap.fill(text, WIDTH, initial_indent=margin, subsequent_indent=indent)
    return margin + f"\n{indent}".join(wrapped(text, WIDTH - len(indent)))


def labelled(facts: Mapping[str, str], label_width: int) -> list[str]:
    """A paragraph for each fact that is not empty."""
    return [paragraph(text, f"  {padded(label, label_width)}") for label, text in facts.items() if text]
