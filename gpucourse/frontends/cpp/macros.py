"""Measure what a source's macros expand to before clang does it, for clang cannot be stopped once it has begun.

This preprocessor only counts. It ignores `#if`, and of two definitions of one name it takes the longer.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpucourse.frontends.cpp.refusals import CppRefusal
from gpucourse.simt.errors import Line

MAX_EXPANDED_TOKENS = 250_000  # in all
MAX_EXPRESSION_TOKENS = 20_000  # clang recurses once for each operator, and a full stack ends the whole process
MAX_PREFIXES = 256  # in a row, as in `- - x`, for each takes much more of that stack
PREFIX_OPERATORS = {"-", "+", "!", "~", "*", "&"}
COMMENT = r"//[^\n]*|/\*.*?\*/"
QUOTED = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
TOKEN = re.compile(rf"{QUOTED}|\w+|##|\.\.\.|\S")
DIRECTIVE = re.compile(r"\s*#\s*(?P<keyword>\w*)\s*(?P<rest>.*)")
DEFINITION = re.compile(r"(?P<name>\w+)(\((?P<parameters>[^)]*)\))?(?P<body>.*)")
SEPARATORS = {";", "{", "}", ","}

# From a header's name, and the file that includes it, to its own file and its text.
HeaderReader = Callable[[str, str], tuple[str, str] | None]


class Macro(NamedTuple):
    parameters: list[str] | None
    body: list[str]


class Token(NamedTuple):
    text: str
    hidden: frozenset[str]  # the macros that it came from, which it may not call again
    line: Line


def require_small_expansion(text: str, file: str, defines: str, read_header: HeaderReader) -> None:
    expander = MacroExpander(read_header)
    try:
        expander.read(f"{defines}\n", file)
        expander.read(text, file)
    except RecursionError:
        raise CppRefusal.TOO_DEEP() from None


def _logical_lines(text: str, file: str) -> Iterator[Line]:
    """With no comments, and with each continued line joined to the next."""

    def blank(found: re.Match[str]) -> str:
        return found[1] or " " + "\n" * found[0].count("\n")

    joined = ""
    for number, part in enumerate(re.sub(f"({QUOTED})|{COMMENT}", blank, text, flags=re.DOTALL).split("\n"), 1):
        joined += part.rstrip().removesuffix("\\")
        if not part.rstrip().endswith("\\"):
            yield Line(re.split(r"[/\\]", file)[-1], number, joined)
            joined = ""


class MacroExpander:
    def __init__(self, read_header: HeaderReader) -> None:
        self._read_header = read_header
        self._macros: dict[str, Macro] = {}
        self._files: set[str] = set()
        self._token_count = 0

    def read(self, text: str, file: str) -> None:
        self._files.add(file)
        code: list[Token] = []
        for line in _logical_lines(text, file):
            directive = DIRECTIVE.match(line.text)
            if directive is None:
                code += [Token(word, frozenset(), line) for word in TOKEN.findall(line.text)]
                continue
            self._measure(code)
            code = []
            self._obey(directive["keyword"], directive["rest"], file, line)
        self._measure(code)

    def _obey(self, keyword: str, rest: str, file: str, line: Line) -> None:
        if keyword == "define" and (found := DEFINITION.match(rest)):
            parameters = None if found["parameters"] is None else re.findall(r"\w+|\.\.\.", found["parameters"])
            macro = Macro(parameters, TOKEN.findall(found["body"]))
            earlier = self._macros.get(found["name"], macro)
            self._macros[found["name"]] = max(macro, earlier, key=lambda own: len(own.body))
        elif keyword == "include":
            header = self._read_header(rest.strip('"<> '), file)
            if header and header[0] not in self._files:
                own_file, text = header
                self.read(text, own_file)
        elif keyword in ("if", "elif"):
            self._measure([Token(word, frozenset(), line) for word in TOKEN.findall(rest)])

    def _measure(self, code: list[Token]) -> None:
        length = prefixes = 0
        for token in self._expanded(code):
            length = 0 if token.text in SEPARATORS else length + 1
            prefixes = prefixes + 1 if token.text in PREFIX_OPERATORS else 0
            if prefixes > MAX_PREFIXES:
                raise CppRefusal.TOO_DEEP(_shortened(token.line))
            if length > MAX_EXPRESSION_TOKENS:
                raise CppRefusal.EXPRESSION_TOO_LONG(_shortened(token.line), limit=MAX_EXPRESSION_TOKENS)

    def _expanded(self, code: list[Token]) -> Iterator[Token]:
        stack = code[::-1]
        while stack:
            token = stack.pop()
            macro = self._macros.get(token.text)
            is_called = bool(stack) and stack[-1].text == "("
            if macro is None or token.text in token.hidden or (macro.parameters is not None and not is_called):
                yield token
                continue
            arguments = {} if macro.parameters is None else _take_arguments(macro.parameters, stack)
            self._count(sum(map(len, arguments.values())), token)
            stack += reversed(self._substituted(token, macro, arguments))

    def _substituted(self, call: Token, macro: Macro, arguments: dict[str, list[Token]]) -> list[Token]:
        hidden = call.hidden | {call.text}
        result: list[Token] = []
        for before, word, after in zip(["", *macro.body], macro.body, [*macro.body[1:], ""], strict=False):
            if word == "##":
                continue
            if word not in arguments or before == "#":
                words = [Token(word, hidden, call.line)]
            else:
                given = arguments[word] if "##" in (before, after) else self._expanded(arguments[word])
                words = [Token(own.text, own.hidden | hidden, call.line) for own in given]
            if before == "##" and result and words:
                words[0] = Token(result.pop().text + words[0].text, hidden, call.line)
                self._count(len(words[0].text), call)  # pasting can double the length of one token
            self._count(len(words), call)
            result += words
        return result

    def _count(self, tokens: int, call: Token) -> None:
        self._token_count += tokens
        if self._token_count > MAX_EXPANDED_TOKENS:
            raise CppRefusal.MACROS_TOO_LARGE(_shortened(call.line), limit=MAX_EXPANDED_TOKENS)


def _take_arguments(parameters: list[str], stack: list[Token]) -> dict[str, list[Token]]:
    """Pop a call's brackets, and what is between them. The last parameter takes all that is left."""
    stack.pop()
    arguments: list[list[Token]] = [[]]
    depth = 0
    while stack:
        token = stack.pop()
        if token.text == ")" and depth == 0:
            break
        if token.text == "," and depth == 0 and len(arguments) < len(parameters):
            arguments.append([])
            continue
        depth += {"(": 1, ")": -1}.get(token.text, 0)
        arguments[-1].append(token)
    names = [name.replace("...", "__VA_ARGS__") for name in parameters]
    return dict(zip(names, arguments, strict=False))


def _shortened(line: Line, length: int = 80) -> Line:
    return Line(line.function, line.number, line.text.strip()[:length])
