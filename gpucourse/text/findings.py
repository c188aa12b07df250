"""A finding is a code with fields. Its sentence comes from a whole template, and no logic ever reads it."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

from gpucourse.text.language import filled, joined, tr


class Finding(str):
    """A sentence that knows what it was made from."""

    code: str
    fields: Mapping[str, Any]


def code_of(text: str) -> str | None:
    """None for text that is no finding, such as an instructor's own."""
    return text.code if isinstance(text, Finding) else None


def coded_as(finding: str, text: str) -> str:
    """A longer text that stands for a finding, such as a hazard's message with its line in front."""
    return make_finding(text, finding.code, finding.fields) if isinstance(finding, Finding) else text


def sentences(first: str, *others: str) -> str:
    """Whole sentences, one after another. Together they have the code of the first."""
    return coded_as(first, joined([first, *others]))


class Catalog(Enum):
    """Each member's name is a code, and its value the template."""

    @property
    def code(self) -> str:
        return self.name.lower().replace("_", "-")

    def fill(self, template: str, fields: Mapping[str, Any]) -> Finding:
        plain = {name: value if isinstance(value, int | float | str) else str(value) for name, value in fields.items()}
        text = filled(tr(template), plain).rstrip()
        if template.startswith("{who}"):  # such as "thread 3", which now begins a sentence
            text = text[0].upper() + text[1:]
        return make_finding(text, self.code, plain)


class Sentences(Catalog):
    def __call__(self, **fields: Any) -> Finding:
        return self.fill(self.value, fields)


def make_finding(text: str, code: str, fields: Mapping[str, Any]) -> Finding:
    finding = Finding(text)
    finding.code, finding.fields = code, fields
    return finding
