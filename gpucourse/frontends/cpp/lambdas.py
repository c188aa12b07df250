"""Closures. A lambda is always inlined, so its value is only the variables that it captured."""

import re

from gpucourse.frontends.cpp import lvalues
from gpucourse.frontends.cpp.c_types import CType
from gpucourse.frontends.cpp.initializers import (
    require_plain_copies,
)
from gpucourse.frontends.cpp.items import (
    FunctionValue,
    PointerInRegisters,
)
from gpucourse.frontends.cpp.syntax import Node
from gpucourse.frontends.cpp.translator import Translator
from gpucourse.text.language import tr

THIS = 0  # its key among a lambda's captures


def is_lambda(ctype: CType) -> bool:
    return ctype.is_struct and "(lambda at " in str(ctype).partition("<")[0]


def is_mutable(translator: Translator, closure_type: CType) -> bool:
    start = Node(closure_type.declaration)
    return bool(re.match(rb"[^{]*\bmutable\b", translator.unit.bytes_of(start.file)[start.cursor.location.offset :]))


def closure(translator: Translator, node: Node) -> FunctionValue:
    captures = translator.unit.text_of(node).partition("]")[0]
    if not captures.startswith("[") or re.search(r"\w\s*[=({]|\*\s*this", captures):
        raise translator.unsupported(tr("lambdas that come from a macro, initialize a capture, or capture `*this`"))
    captured = translator.frame.variables | {THIS: translator.frame.this}
    used = {
        part.referenced.key: part.referenced for part in node.walk() if part.kind == "DECL_REF_EXPR" and part.referenced
    }
    for key in sorted(used.keys() & translator.frame.variables.keys(), key=lambda key: used[key].span.start):
        name, item = used[key].name, captured[key]
        is_named = re.search(rf"(&?)\s*\b{name}\b", captures)
        is_by_reference = is_named[1] if is_named else re.match(r"\[\s*&\s*(,|$)", captures)
        if lvalues.has_storage(item) and not is_by_reference:
            require_plain_copies(translator, used[key].type, "CONSTRUCTOR")
            copy = ("a copy of", key, node.cursor.hash)
            if isinstance(item, PointerInRegisters):
                captured[key] = lvalues.pointer_variable(translator, copy, name)
            else:
                captured[key] = lvalues.variable(translator, copy, name, used[key].type)
            lvalues.store(translator, captured[key], item)
    return FunctionValue(None, captured)
