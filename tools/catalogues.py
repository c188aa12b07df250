"""Keep the gettext catalogues in step with the English.

python tools/catalogues.py           lists what is missing, outdated or faulty
python tools/catalogues.py update    adds the new messages, and marks the changed ones as fuzzy
Either may be followed by the names of catalogues, such as views-traces or prose/04.
python tools/catalogues.py stamp     records that the pages in docs/zh match the English ones as they are now
"""

import ast
import hashlib
import io
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import count
from pathlib import Path

from babel.messages import Catalog, Message, pofile

from gpucourse.course import workbook
from gpucourse.exercises.registry import exercises_of, lesson_modules
from gpucourse.hardware.tables import rows
from gpucourse.text import findings
from gpucourse.text.language import CATALOGUES
from gpucourse.text.saving import write_whole

PACKAGE = CATALOGUES.parent
LANGUAGE = "zh"
HEADER = "# gpucourse in Simplified Chinese. Model-translated."
PAGES = ["README.md", "docs/teaching.md", "docs/homework.md"]
STAMP = re.compile(r"<!-- translated from \w+ -->\n")
# The tables' columns that pictures show, by the catalogue that holds them.
COLUMNS = {
    "views-landscape": {"stacks": ["layer", "components"], "paddle": ["category", "support_level"]},
    "views-model": {"measured_ladders": ["name"]},
}
# What a translation must carry over unchanged.
KEPT = {
    "fields": r"(?<!\{)\{\w+[^{}\s]*\}",
    "links": r"\]\(([^)\s]+)\)",
    "tags": r"</?(?:details|summary)>",
    "code": r"```.*?```",
}


def path_of(name: str) -> Path:
    return CATALOGUES / LANGUAGE / f"{name}.po"


@cache
def sources() -> dict[str, list[Path]]:
    """Each catalogue's name, and its modules: one for a package, a folder of views, or a lesson."""
    found: dict[str, list[Path]] = {}
    for path in sorted(PACKAGE.rglob("*.py")):
        folders = path.relative_to(PACKAGE).parts[:-1]
        name = "-".join(folders[: 2 if {"views", "frontends"} & set(folders) else 1]) or "gpucourse"
        if "lessons" in folders and path.stem != "__init__":
            name = f"lesson-{path.stem[1:3]}"
        found.setdefault(name, []).append(path)
    return found | {f"prose/{lesson.name[:2]}": [] for lesson in workbook.lessons()}


def _marked(tree: ast.AST) -> Iterator[Message]:
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        match ast.unparse(call.func), [a.value if isinstance(a, ast.Constant) else None for a in call.args]:
            case "tr" | "later", [str(text), *_]:
                yield Message(text)
            case "tr_as", [str(context), str(text)]:
                yield Message(text, context=context)
            case "tr_count", [str(one), str(many), _]:
                yield Message((one, many))
            case "counted", [_, str(noun), *plural]:
                yield Message((f"{{n:,}} {noun}", f"{{n:,}} {plural[0] if plural else noun + 's'}"))


def _templates(path: Path) -> Iterator[Message]:
    module = import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
    for kind in vars(module).values():
        if isinstance(kind, type) and issubclass(kind, findings.Catalog) and kind.__module__ == module.__name__:
            for member in kind:
                yield from map(Message, [member.value] if isinstance(member.value, str) else member.value)


def _strings(node: ast.AST) -> Iterator[str]:
    """An f-string is one text, with the fields {_1}, {_2} and so on."""
    if isinstance(node, ast.JoinedStr):
        numbers = count(1)
        yield "".join(str(p.value) if isinstance(p, ast.Constant) else f"{{_{next(numbers)}}}" for p in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from _strings(child)


def _has_words(text: str) -> bool:
    return bool(re.search(r"(?<![\w.-])[A-Z]?[a-z]{2,}(?![\w(])", text))


def _code(number: str) -> list[ast.Module]:
    return [ast.parse(cell) for cell in workbook.code_of(workbook.find_lesson(number)) if not cell.startswith("%")]


def _labels(number: str) -> Iterator[str]:
    """The phrases that a lesson's cells hand to pictures."""
    for node in (node for cell in _code(number) for node in ast.walk(cell)):
        if isinstance(node, ast.Call | ast.keyword | ast.Assign) and re.match(
            r"figures\.(bars|curves|images)\(|labels=|(title|caption) = ", ast.unparse(node)
        ):
            yield from (text for text in _strings(node) if " " in text and _has_words(text))


def template(name: str) -> Catalog:
    messages: list[Message] = []
    for path in sources()[name]:
        source = path.read_text(encoding="utf-8")
        messages += _marked(ast.parse(source))
        messages += _templates(path) if re.search(r"(?m)^class \w+\((Sentences|Refusals)\)", source) else []
    for table, columns in COLUMNS.get(name, {}).items():
        cells = [row[column] for row in rows(table) for column in columns]
        messages += [Message(cell) for cell in cells if re.search(r"(?<![\w.-])[a-z]{3,}\b", cell)]
    number = name[-2:]
    if name.startswith("prose/"):
        cells = workbook.read(workbook.find_lesson(number), "en").cells
        messages += [Message(cell.source) for cell in cells if cell.cell_type == "markdown"]
    elif name.startswith("lesson-") and number in lesson_modules():
        messages += [Message(text) for e in exercises_of(number, True) for text in [*e.hints, e.explanation]]
        # A label may also reach a picture through a variable. Whoever sees one there adds it to the catalogue.
        literals = {text for cell in _code(number) for text in _strings(cell)}
        messages += map(Message, [*_labels(number), *(old.id for old in read(name) if old.id in literals)])
    catalogue = Catalog(LANGUAGE)
    for message in messages:
        if message.id:
            catalogue.add(message.id, context=message.context)
    return catalogue


def read(name: str) -> Catalog:
    return pofile.read_po(io.BytesIO(path_of(name).read_bytes())) if path_of(name).exists() else Catalog(LANGUAGE)


def write(name: str, catalogue: Catalog) -> None:
    for message in catalogue:
        message.flags &= {"fuzzy"}  # Babel takes "100% of" for a format
    pofile.write_po(file := io.BytesIO(), catalogue, width=120, omit_header=True, ignore_obsolete=True)
    head = f'{HEADER}\nmsgid ""\nmsgstr ""\n"Language: {LANGUAGE}\\n"\n"Plural-Forms: nplurals=1; plural=0;\\n"\n'
    head += '"Content-Type: text/plain; charset=utf-8\\n"\n\n'
    path_of(name).parent.mkdir(parents=True, exist_ok=True)
    write_whole(path_of(name), head.encode() + file.getvalue(), replace=True)


@cache
def _translations() -> dict[tuple[object, str | None], object]:
    catalogues = [read(path.stem) for path in (CATALOGUES / LANGUAGE).glob("*.po")]
    messages = [message for catalogue in catalogues for message in catalogue if message.id and not message.fuzzy]
    return {(message.id, message.context): message.string for message in messages if texts_of(message)[1]}


def update(name: str) -> None:
    catalogue = read(name)
    catalogue.update(template(name), no_fuzzy_matching=not name.startswith("prose/"))
    for message in catalogue:
        if message.id and not texts_of(message)[1]:  # it may have moved here from another package
            message.string = _translations().get((message.id, message.context), message.string)
    if len(catalogue) or path_of(name).exists():
        write(name, catalogue)


def texts_of(message: Message) -> tuple[str, str]:
    """The English and its translation. Chinese has one form, for the singular and the plural."""
    if message.pluralizable:
        return message.id[1], message.string[0]
    return message.id, message.string or ""


def faults_of(message: Message) -> Iterator[str]:
    english, translated = texts_of(message)
    if not translated or message.fuzzy:
        yield "outdated" if translated else "missing"
        return
    for what, pattern in KEPT.items():
        if set(re.findall(pattern, english, re.DOTALL)) != set(re.findall(pattern, translated, re.DOTALL)):
            yield f"its {what} differ"
    if lost := set(re.findall(r"\d[\d,.]*\d", english)) - set(re.findall(r"\d[\d,.]*\d", translated)):
        yield f"it lacks the numbers {sorted(lost)}"


def faults(name: str) -> Iterator[str]:
    catalogue, wanted = read(name), template(name)
    for message in (message for message in wanted if message.id):
        for fault in faults_of(catalogue.get(message.id, message.context) or message):
            yield f"{name}: {fault}: {texts_of(message)[0][:70]!r}"
    for message in catalogue:
        if message.id and wanted.get(message.id, message.context) is None:
            yield f"{name}: no longer used: {texts_of(message)[0][:70]!r}"


def stamped(page: str) -> tuple[Path, str]:
    """Where a page's translation is, and its text with the fingerprint of today's English at the end."""
    path = PACKAGE.parent / "docs" / LANGUAGE / Path(page).name
    fingerprint = hashlib.sha256((PACKAGE.parent / page).read_text(encoding="utf-8").encode()).hexdigest()[:16]
    return path, f"{STAMP.sub('', path.read_text(encoding='utf-8'))}<!-- translated from {fingerprint} -->\n"


if __name__ == "__main__" and sys.argv[1:] == ["stamp"]:
    for path, text in map(stamped, PAGES):
        write_whole(path, text.encode(), replace=True)
elif __name__ == "__main__":
    names = [word for word in sys.argv[1:] if word != "update"] or list(sources())
    _translations()  # before any catalogue gives one up
    for name in names if "update" in sys.argv else []:
        update(name)
    sys.exit("\n".join(fault for name in names for fault in faults(name)) or None)
