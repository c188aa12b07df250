"""printf: check the format against the arguments, and turn it into one of Python's."""

import re

from gpucourse.frontends.cpp.arithmetic import number, scalar_of
from gpucourse.frontends.cpp.c_types import CType
from gpucourse.frontends.cpp.items import Item
from gpucourse.frontends.cpp.lvalues import as_number
from gpucourse.frontends.cpp.refusals import CppRefusal
from gpucourse.frontends.cpp.translator import Translator
from gpucourse.simt.ir.expressions import Expression, Intrinsic
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.types import INT32, NONE
from gpucourse.text.language import tr

CONVERSION = re.compile(r"%(?P<options>[-+ #0]*\d*(?:\.\d*)?)(?:hh|h|ll|l|z|j|t|L)?(?P<letter>[diouxXeEfFgGcsp%])")


def printf(translator: Translator, result: CType, template: Item, *given: Item) -> Item:
    if not isinstance(template, bytes):
        raise translator.unsupported(tr("printf with a format that is not a string literal"))
    text = template.decode(errors="replace")
    letters = [letter for _, letter in CONVERSION.findall(text) if letter != "%"]
    values = [item if isinstance(item, bytes) else as_number(translator, item) for item in given[: len(letters)]]
    if len(values) < len(letters) or not all(map(_fits, letters, values)) or "%" in CONVERSION.sub("", text):
        raise CppRefusal.BAD_FORMAT(translator.line)
    python = CONVERSION.sub(_for_python, text)
    texts = tuple(value.decode(errors="replace") if isinstance(value, bytes) else None for value in values)
    columns = [value for value in values if isinstance(value, Expression)]
    translator.emit(Intrinsic(Opcode.PRINTF, columns, NONE, translator.line, python, "".join(letters), texts))
    return number(len(letters), INT32)


def _fits(letter: str, value: Expression | bytes) -> bool:
    if isinstance(value, bytes):
        return letter == "s"
    wants_a_float = letter in "eEfFgG"
    return letter != "s" and wants_a_float != scalar_of(value).is_integer


def _for_python(conversion: re.Match[str]) -> str:
    """Python has no %p, and no lengths such as the `ll` of %lld."""
    if conversion["letter"] == "p":
        return "%#x"
    return f"%{conversion['options']}{conversion['letter']}"
