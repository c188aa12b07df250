"""The reader's language. English is the source, and each other language is a folder of gettext catalogues."""

import gettext
import io
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from babel.messages import Message

VARIABLE = "GPUCOURSE_LANGUAGE"
FOLDER_NOTE = ".gpucourse-language"
CATALOGUES = Path(__file__).parents[1] / "locale"
CHINESE = "[\u3001-\u9fff\uff01-\uff5e]"
SEAM = "\uffff"  # no text holds it
NAMES = {
    "en": ("en", "english", "英文", "英语"),
    "zh": ("zh", "cn", "chinese", "中文", "简体中文", "汉语"),
}


def language_named(typed: str) -> str:
    """From a name or a locale, such as zh_CN.UTF-8."""
    word = unicodedata.normalize("NFKC", typed).strip().casefold().replace("_", "-").partition("-")[0] or "en"
    for code, names in NAMES.items():
        if word in names:
            return code
    raise ValueError(f"There is no edition in {typed!r}. Give --language or {VARIABLE} as en (English) or zh (中文).")


def language() -> str:
    """The variable decides. Without it, a notebook speaks the language in which its folder was copied."""
    return language_named(os.environ.get(VARIABLE) or _where_we_started())


def language_of(folder: Path) -> str:
    note = folder / FOLDER_NOTE
    return language_named(note.read_text(encoding="utf-8-sig")) if note.is_file() else "en"


@contextmanager
def speaking(typed: str | None) -> Iterator[None]:
    """Through the environment, so that notebooks' kernels and grading workers follow. None changes nothing."""
    earlier = os.environ.get(VARIABLE, "")
    os.environ[VARIABLE] = language_named(typed) if typed else earlier
    try:
        yield
    finally:
        os.environ[VARIABLE] = earlier


@cache
def _where_we_started() -> str:
    return language_of(Path())


@cache
def _read(code: str, files: str) -> list["Message"]:
    if code == "en":
        return []
    from babel.messages import pofile  # English never needs Babel, which is slow to import

    catalogues = [pofile.read_po(io.BytesIO(file.read_bytes())) for file in sorted((CATALOGUES / code).glob(files))]
    return [message for catalogue in catalogues for message in catalogue if message.id and message.string]


def _compiled(code: str, files: str) -> gettext.NullTranslations:
    if not (messages := _read(code, files)):
        return gettext.NullTranslations()
    from babel.messages import Catalog, mofile

    merged = Catalog(code, fuzzy=False)
    for message in messages:
        merged[message.id] = message
    mofile.write_mo(compiled := io.BytesIO(), merged)
    return gettext.GNUTranslations(io.BytesIO(compiled.getvalue()))


@cache
def _messages(code: str) -> gettext.NullTranslations:
    return _compiled(code, "*.po")


@cache
def prose(code: str, lesson: str) -> gettext.NullTranslations:
    """Each Markdown cell of a lesson is one message."""
    return _compiled(code, f"prose/{lesson}.po")


def filled(template: str, fields: Mapping[str, object]) -> str:
    """A Chinese template leaves a space beside a field. It stays only where the field begins or ends in Latin."""
    if not re.search(CHINESE, template):
        return template.format_map(fields)
    text = template.replace(" {", f"{SEAM}{{").replace("} ", f"}}{SEAM}").format_map(fields)
    return re.sub(f"(?<={CHINESE}){SEAM}(?={CHINESE})", "", text).replace(SEAM, " ")


def tr(message: str, /, **fields: object) -> str:
    """A whole sentence or label in the reader's language, with its `{fields}` filled in.

    Text that no catalogue has, such as an instructor's own hint, comes back as it is.
    """
    text = _messages(language()).gettext(message) if message else message
    return filled(text, fields) if fields else text


def tr_count(one: str, many: str, n: int, /, **fields: object) -> str:
    """For a sentence whose form depends on a number, which is the field `{n}`."""
    return filled(_messages(language()).ngettext(one, many, n), {"n": n, **fields})


def tr_as(context: str, message: str, /, **fields: object) -> str:
    """For a short label that has other meanings elsewhere."""
    return filled(_messages(language()).pgettext(context, message), fields)


def tr_label(text: str) -> str:
    """For what a lesson's code hands to a picture. That code is the same in every language, and may use f-strings."""
    if (whole := tr(text)) != text:
        return whole
    for pattern, template in _label_patterns(language()):
        if found := pattern.fullmatch(text):
            return tr(template, **found.groupdict())
    return text


@cache
def _label_patterns(code: str) -> list[tuple[re.Pattern[str], str]]:
    """The lessons' f-strings stand in their catalogues with the fields {_1}, {_2} and so on."""
    templates = [str(message.id) for message in _read(code, "*.po") if "{_1}" in message.id]
    return [(re.compile(re.sub(r"\\{(_\d)\\}", r"(?P<\1>.+?)", re.escape(text))), text) for text in templates]


def later(message: str) -> str:
    """Put a constant in the catalogues. `tr` translates it where it is shown, for the language may change."""
    return message


def joined(sentences: Iterable[str]) -> str:
    """Chinese leaves no space after a full stop."""
    return " ".join(filter(None, sentences)).replace("。 ", "。")
