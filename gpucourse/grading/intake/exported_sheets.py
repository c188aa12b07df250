"""Somebody else's CSV file, in which some cells are changed and every other byte stays.

The csv module cannot do that, since it forgets which cells were quoted and how each line ended.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from charset_normalizer import from_bytes

DELIMITERS = ",;\t"
ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]  # what Excel writes


class SheetCell(NamedTuple):
    """`text` has no quotes or outer spaces. `start` and `end` are its place in the whole file, with them."""

    text: str
    start: int
    end: int
    lacking: int = 0  # delimiters, for a cell past the end of its row


@dataclass(frozen=True)
class ExportedSheet:
    text: str
    encoding: str
    delimiter: str
    rows: list[list[SheetCell]]

    def with_numbers(self, numbers: Mapping[SheetCell, str]) -> bytes:
        text, has_commas = self.text, self._has_decimal_commas()
        for cell, number in sorted(numbers.items(), key=lambda item: -item[0].start):
            number = number.replace(".", ",") if has_commas else number
            is_quoted = self.delimiter in number or text[cell.start : cell.end].startswith('"')
            text = (
                text[: cell.start]
                + self.delimiter * cell.lacking
                + (f'"{number}"' if is_quoted else number)
                + text[cell.end :]
            )
        return text.encode(self.encoding)

    def _has_decimal_commas(self) -> bool:
        signs = [found[1] for row in self.rows for cell in row if (found := re.fullmatch(r"\d+([.,])\d\d?", cell.text))]
        return signs.count(",") > signs.count(".") if signs else self.delimiter == ";"


def readings_of(content: bytes) -> Iterator[ExportedSheet]:
    """One for each delimiter. The headings tell which is right."""
    if match := from_bytes(content, cp_isolation=ENCODINGS, threshold=1).best():
        text = content.decode(match.encoding)
        for delimiter in DELIMITERS:
            yield ExportedSheet(text, match.encoding, delimiter, _rows(text, delimiter))


def _rows(text: str, delimiter: str) -> list[list[SheetCell]]:
    field = re.compile(rf'( *"(?P<quoted>(?:[^"]|"")*+)" *|[^{delimiter}\r\n]*)(?P<after>{delimiter}|\r\n?|\n|\Z)')
    rows: list[list[SheetCell]] = [[]]
    for found in field.finditer(text, int(text.startswith("\ufeff"))):
        plain = found[1] if found["quoted"] is None else found["quoted"].replace('""', '"')
        rows[-1].append(SheetCell(plain.strip(), *found.span(1)))
        if found["after"] != delimiter:
            rows.append([])
    return [row for row in rows if any(cell.text for cell in row)]
