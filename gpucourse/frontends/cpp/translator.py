"""The state of one pass over a kernel: the statements so far, the variables in scope, and the current line."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucourse.frontends.cpp import prelude
from gpucourse.frontends.cpp.c_types import CType
from gpucourse.frontends.cpp.items import InMemory, Item
from gpucourse.frontends.cpp.parsing import Unit
from gpucourse.frontends.cpp.refusals import CppRefusal
from gpucourse.frontends.cpp.syntax import Node
from gpucourse.hardware import GPU
from gpucourse.simt.errors import KernelError, Line
from gpucourse.simt.ir.allocations import NULL, Allocation
from gpucourse.simt.ir.expressions import Constant, Expression, Save, Variable
from gpucourse.simt.ir.operations import Slot
from gpucourse.simt.ir.statements import Branch, Evaluate, Function, If, Statement, Step
from gpucourse.simt.ir.types import Region
from gpucourse.simt.program import Declarations
from gpucourse.text.language import later, tr

MAX_STATEMENTS = 50_000
# The names that people know them by.
NOT_RUN = {
    "ASM_STMT": later("inline PTX"),
    "GOTO_STMT": "goto",
    "INDIRECT_GOTO_STMT": "goto",
    "CXX_NEW_EXPR": later("new and delete"),
    "CXX_DELETE_EXPR": later("new and delete"),
    "CXX_TRY_STMT": later("exceptions"),
    "CXX_THROW_EXPR": later("exceptions"),
    "CASE_STMT": later("a case label inside a nested statement"),
    "UNEXPOSED_DECL": later("structured bindings"),
}


class StartAgain(Exception):
    """Something has been learnt that makes the statements so far wrong."""


@dataclass
class Knowledge:
    """What outlasts a pass. Allocations are among it so that their numbers stay the same."""

    in_memory: set[Hashable] = field(default_factory=set)  # variables whose address is needed
    recursive: set[int] = field(default_factory=set)
    targets: defaultdict[Hashable, frozenset[Allocation]] = field(default_factory=lambda: defaultdict(frozenset))
    allocations: dict[Hashable, Allocation] = field(default_factory=lambda: {None: NULL})
    spaces: defaultdict[str, Declarations] = field(default_factory=lambda: defaultdict(Declarations))
    nodes: dict[int, Node] = field(default_factory=dict)  # of functions, with all that libclang has said of them


@dataclass
class Frame:
    """One inlined call. `path` tells it from the other calls of its function."""

    function: Node
    path: tuple[int, ...]
    variables: dict[int, Item]
    this: Item = None
    result: Item = None
    returns_early: bool = False
    continues: list[Callable[[], None]] = field(default_factory=list)  # for each loop or switch around this place

    @property
    def is_library(self) -> bool:
        return self.function.file == prelude.NAME


class Handlers(NamedTuple):
    """Expressions, statements and calls contain one another, so each reaches the others through this."""

    expressions: Mapping[str, Callable[["Translator", Node], Item]]
    statements: Mapping[str, Callable[["Translator", Node], None]]
    construct: Callable[["Translator", Item, Node], None]


class Translator:
    def __init__(self, unit: Unit, gpu: GPU, handlers: Handlers, known: Knowledge, symbols: Mapping[str, Any]) -> None:
        self.unit, self.gpu, self.handlers, self.known, self.symbols = unit, gpu, handlers, known, symbols
        self.line = Line("", 0, "")
        self.frames: list[Frame] = []
        self.prologue: list[Statement] = []  # reads threadIdx and its kin, once
        self.body: list[Statement] = []
        self.statics: dict[Hashable, Item] = {}
        self.routines: dict[int, Function] = {}
        self.in_routine = self.has_loaded_a_pointer = False
        self.assigned: list[Slot] = []
        self.maybe_unset: set[str] = set()
        self.written: set[str] = set()
        self.accessed: dict[Region, set[int]] = {}
        self.static_data: dict[Allocation, NDArray[np.uint8]] = {}  # of __constant__ and __device__ variables
        self.filling: InMemory | None = None  # the one of those whose initializer is being read
        self.lines: dict[tuple[str, int], Line] = {}
        self.statement: Node | None = None  # the latest expression whose value nobody uses
        self._statements = 0

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    def evaluate(self, node: Node) -> Item:
        item: Item = self._handler(self.handlers.expressions, node)(self, node)
        return item

    def execute(self, node: Node) -> None:
        self.move_to(node)
        if node.is_expression:
            self.step()
            self.statement = node.bare
            self.evaluate(node)
        else:
            self._handler(self.handlers.statements, node)(self, node)

    def _handler(self, table: Mapping[str, Any], node: Node) -> Any:
        if node.kind not in table:
            raise self.not_run(tr(NOT_RUN.get(node.kind, "")) or f"`{self.unit.text_of(node)[:60]}`")
        return table[node.kind]

    def not_run(self, feature: str) -> KernelError:
        return CppRefusal.NOT_RUN(self.line, feature=feature)

    def enter(self, function: Node) -> Node:
        """Check a function and list its lines. All of a library's function counts as the line that calls it."""
        function = self.known.nodes.setdefault(function.key, function)
        if function.file != prelude.NAME and (function.file, function.lines[0]) not in self.lines:
            texts = self.unit.lines_of(function.file)[function.lines[0] - 1 : function.lines[-1]]
            indent = min(len(text) - len(text.lstrip()) for text in texts if text)
            header = self.unit.header_name(function.file)
            for number, text in zip(function.lines, texts, strict=False):
                self.lines[function.file, number] = Line(function.name, number, text[indent:], header)
        if function.file != prelude.NAME:
            self.unit.require_sound(function)
        return function

    def move_to(self, node: Node) -> None:
        self.line = self.lines.get((node.file, node.lines.start), self.line)

    def emit(self, *parts: Statement | Expression) -> None:
        self.body += [part if isinstance(part, Statement) else Evaluate([part]) for part in parts]
        self._statements += len(parts)
        if self._statements > MAX_STATEMENTS:
            raise CppRefusal.TOO_LARGE_INLINED(self.line, limit=MAX_STATEMENTS)

    def step(self) -> None:
        if not self.frame.is_library:
            self.emit(Step(self.line))

    def save(self, slot: Slot, value: Expression, assigns: str = "") -> None:
        self.assigned.append(slot)
        self.emit(Save(slot, value, self.line, assigns))

    def hold(self, value: Expression) -> Expression:
        """Evaluate it now, and once."""
        if isinstance(value, Constant):
            return value
        self.save(slot := Slot("a temporary", value.type), value)
        return Variable(slot)

    @contextmanager
    def aside(self) -> Iterator[list[Statement]]:
        """Gather statements for an arm or a loop."""
        outer, line, self.body = self.body, self.line, []
        yield self.body
        self.body, self.line = outer, line

    @contextmanager
    def only_if(self, test: Expression) -> Iterator[None]:
        """A branch that the source does not spell out."""
        with self.aside() as then:
            yield
        self.emit(If(Branch(test, self.line, "if", counted=False), then, []))

    def require_plain(self, kind: CType) -> None:
        """Refuse the kinds of class that are more than their fields."""
        declaration = Node(kind.declaration)
        pattern = declaration if declaration.children or not declaration.template else declaration.template
        for member in pattern.children:
            if member.kind == "CXX_BASE_SPECIFIER" and (
                member.type.size > 1 or not member.type.is_struct or member.type.fields
            ):
                raise self.not_run(tr("classes that inherit data"))
            if member.kind == "DESTRUCTOR" and not member.cursor.is_default_method():
                raise self.not_run(tr("destructors"))
            if member.kind == "CXX_METHOD" and member.cursor.is_virtual_method():
                raise self.not_run(tr("virtual functions"))
            if member.kind == "FIELD_DECL" and member.cursor.is_bitfield():
                raise self.not_run(tr("bit fields"))
            if member.kind == "FIELD_DECL" and member.type.is_reference:
                raise self.not_run(tr("members that are references"))
