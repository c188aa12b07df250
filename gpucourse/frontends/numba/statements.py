"""Compile a function's statements, following the types of its variables along every path."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gpucourse.frontends.numba.arithmetic import boolean
from gpucourse.frontends.numba.assignment import assign, update
from gpucourse.frontends.numba.builder import Builder, ResultNotKnownYet, Variant
from gpucourse.frontends.numba.closures import NestedSource
from gpucourse.frontends.numba.desugaring import is_for_the_debugger, match_as_ifs, unroll, unrolled_items
from gpucourse.frontends.numba.expressions import ExpressionCompiler
from gpucourse.frontends.numba.iteration import iterate
from gpucourse.frontends.numba.outer_values import CudaName, static
from gpucourse.frontends.numba.scope import Binding, Edge, Names, NotAssignedYet, hold, merge_names
from gpucourse.simt.errors import KernelError
from gpucourse.simt.ir.accesses import Access
from gpucourse.simt.ir.expressions import UNKNOWN, Compute, Expression, Pack, Variable
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.operations import Slot
from gpucourse.simt.ir.statements import Abort, Branch, Evaluate, Function, If, Jump, Loop, Statement, Step
from gpucourse.simt.ir.types import BOOL, INT64, NONE, Array, Tuple, regions_in
from gpucourse.simt.program import PYTHON_ITSELF
from gpucourse.simt.refusals import Caution, Refusal

RESULT = "the result"
UNPRINTABLE = {
    refusal.code
    for refusal in (
        Refusal.UNSUPPORTED,
        Refusal.WRONG_TYPES,
        Refusal.BAD_CALL,
        Refusal.CONTAINER,
        Refusal.PLAIN_FUNCTION,
    )
}


def compile_function(builder: Builder, variant: Variant) -> Function:
    return FunctionCompiler(builder, variant).compile()


@dataclass
class LoopEdges:
    repeats: list[Edge] = field(default_factory=list)
    exits: list[Edge] = field(default_factory=list)


class FunctionCompiler(ExpressionCompiler):
    def __init__(self, builder: Builder, variant: Variant) -> None:
        super().__init__(builder, variant.source)
        self.reachable = True
        self._variant = variant
        self._loops: list[LoopEdges] = []
        self._returns: dict[ast.stmt, Edge] = {}
        self._put_off: list[KernelError] = []

    def compile(self) -> Function:
        definition, literals = self.source.definition, dict(self._variant.literals)
        self.source.require_plain_parameters()
        self.scope.names = {name: Binding(kind, literals.get(name, UNKNOWN)) for name, kind in self._variant.parameters}
        parameters = [self.scope.slot(name, binding.type) for name, binding in self.scope.names.items()]
        body = self.body(definition.body)
        if self.reachable:
            body += self._return(definition, None)
        if self._put_off and not (self._returns and self.builder.is_provisional(self._variant)):
            raise self._put_off[0]
        self.scope.meet(self.site(definition), list(self._returns.values()))
        result = self.scope.names.get(RESULT, Binding(NONE))
        if result.clash is not None:
            giving = next((node for node in self._returns if isinstance(node, ast.Return) and node.value), definition)
            raise self.site(giving).refuse(
                Refusal.RESULTS_DIFFER, name=self.source.name, one=result.type, other=result.clash
            )
        slot = None if result.type == NONE else self.scope.slot(RESULT, result.type)
        return Function(parameters, body, slot, frozenset(self.scope.maybe_unset))

    def body(self, nodes: Sequence[ast.stmt]) -> list[Statement]:
        compiled: list[Statement] = []
        for node in nodes:
            if not self.reachable:
                break
            try:
                compiled += self.statement(node)
            except (NotAssignedYet, ResultNotKnownYet) as error:
                self._put_off.append(error)  # an error only if the last pass still finds it
                self.reachable = not isinstance(node, ast.Return)
        return compiled if self.source.is_counted else [part for part in compiled if not isinstance(part, Step)]

    def statement(self, node: ast.stmt) -> list[Statement]:
        site = self.site(node)
        step = Step(site.line)
        first_target = node.targets[0] if isinstance(node, ast.Assign) else None
        self.target = first_target.id if isinstance(first_target, ast.Name) else None
        if is_for_the_debugger(node):
            return self._left_to_python(node, is_legal=site.text == "breakpoint()")
        match node:
            case ast.Expr(ast.Call(ast.Name("print")) as printing):
                try:
                    return [step, Evaluate([self.value_or_none(printing)])]
                except KernelError as error:
                    if error.code not in UNPRINTABLE:
                        raise
                    return self._left_to_python(node, is_legal=False)
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                return [step, Evaluate(assign(self, target, self.value_or_none(value)))]
            case ast.Assign(targets, value):
                save, held = hold(site, self.value_or_none(value))
                return [step, Evaluate([save, *(part for target in targets for part in assign(self, target, held))])]
            case ast.AugAssign():
                return [step, Evaluate(update(self, node))]
            case ast.Expr(ast.Constant()) | ast.AnnAssign() | ast.Global() | ast.Nonlocal():
                return []
            case ast.Expr(value):
                effect = self.value_or_none(value)
                if isinstance(effect.constant, CudaName) and not isinstance(value, ast.Call):
                    raise site.refuse(Refusal.DOES_NOTHING)
                if isinstance(effect, Access):
                    effect.result_is_used = False
                return [step, Evaluate([effect])]
            case ast.Assert(condition):
                return [step, Abort(self.test(condition), site.line, Opcode.RAISE, AssertionError, site.text)]
            case ast.Raise(ast.expr() as raised):
                exception = self.value(raised.func if isinstance(raised, ast.Call) else raised).constant
                if not (isinstance(exception, type) and issubclass(exception, BaseException)):
                    raise site.refuse(Refusal.NOT_AN_EXCEPTION)
                given = (
                    [self.value(part).constant for part in raised.args if isinstance(part, ast.Constant | ast.Name)]
                    if isinstance(raised, ast.Call)
                    else []
                )
                message = next((part for part in given if isinstance(part, str)), site.text)
                self.reachable = False
                return [step, Abort(boolean(False), site.line, Opcode.RAISE, exception, message)]
            case ast.Pass():
                return [step]
            case ast.If():
                return self._if(node)
            case ast.For() if (items := unrolled_items(node)) and isinstance(kind := self.value(items).type, Tuple):
                unrolled = unroll(node, items, len(kind.items))
                self.source.local_names |= {ast.unparse(unrolled.target)}
                return self._loop(unrolled)
            case ast.While() | ast.For():
                return self._loop(node)
            case ast.Break():
                return [step, self._leave(self._loops[-1].exits), Jump("break")]
            case ast.Continue():
                return [step, self._leave(self._loops[-1].repeats), Jump("continue")]
            case ast.Return(returned):
                return [step, *self._return(node, returned), Jump("return")]
            case ast.FunctionDef(name) if not node.decorator_list:
                return [Evaluate([self.scope.assign(site, name, self.closure(node))])]
            case ast.Match() if ifs := match_as_ifs(node):
                save = self.scope.assign(site, ifs.subject, self.value(node.subject))
                self.source.local_names |= {ifs.subject}
                return [step, Evaluate([save]), *self.body(ifs.statements)]
        raise site.refuse(Refusal.UNSUPPORTED_STATEMENT, keyword=site.text.split()[0].rstrip(":"))

    def _left_to_python(self, node: ast.stmt, is_legal: bool) -> list[Statement]:
        self.builder.cuda_names.add(PYTHON_ITSELF)
        if not is_legal:
            self.site(node).caution(Caution.PYTHON_ONLY)
        return [Step(self.source.line_of(node))]

    def _return(self, node: ast.stmt, returned: ast.expr | None) -> list[Statement]:
        site = self.site(node)
        value = self.value_or_none(returned) if returned else static(None)
        if self._variant.is_kernel and value.type != NONE:
            raise site.refuse(Refusal.KERNEL_RETURNS, name=self.source.name)
        given = {root for _, kind in self._variant.parameters for region in regions_in(kind) for root in region.roots}
        for region in regions_in(value.type):
            if any(root.startswith("local ") for root in region.roots - given):
                raise site.refuse(Refusal.RETURNS_LOCAL_ARRAY, name=self.source.name)
        is_made_here = isinstance(value.type, Array) and not (
            isinstance(returned, ast.Name) and returned.id in self.source.parameters
        )
        if is_made_here and not isinstance(self.source, NestedSource):
            site.caution(Caution.RETURNS_AN_ARRAY)
        if self._variant.hands_back:
            value = Pack([value, *(self.scope.read(site, name) for name in self._variant.hands_back)])
        save = self.scope.assign(site, RESULT, value)
        edge = self._returns[node] = Edge({RESULT: self.scope.names.pop(RESULT)})
        self.reachable = False
        return [Evaluate([save] if isinstance(node, ast.Return) or self._variant.hands_back else []), edge.conversions]

    def _leave(self, edges: list[Edge]) -> Statement:
        """End the current path, if there is one, as an edge into a meeting point."""
        edge = self.scope.edge()
        if self.reachable:
            edges.append(edge)
        self.reachable = False
        return edge.conversions

    def _enter(self, names: Names, reachable: bool) -> None:
        self.scope.names, self.reachable = dict(names), reachable

    def _meet(self, node: ast.stmt, edges: list[Edge]) -> None:
        self.scope.meet(self.site(node), edges)
        self.reachable = bool(edges)

    def _if(self, node: ast.If) -> list[Statement]:
        test = self.test(node.test)
        before, sides = self.scope.names, []
        edges: list[Edge] = []
        for nodes, taken in [(node.body, True), (node.orelse, False)]:
            self._enter(before, _may_be(test, taken))
            sides.append([*self.body(nodes), self._leave(edges)])
        self._meet(node, edges)
        otherwise_returns = bool(node.orelse) and isinstance(node.orelse[-1], ast.Return)
        return [
            If(
                Branch(test, self.source.line_of(node), "if", self.source.is_counted),
                sides[0],
                sides[1],
                otherwise_returns,
            )
        ]

    def _loop(self, node: ast.While | ast.For) -> list[Statement]:
        site = self.site(node)
        iteration = iterate(self, node.iter) if isinstance(node, ast.For) else None
        counter = Slot("the iteration", INT64)
        entry = self.scope.edge()
        changing = {
            self.source.variable(name.id)
            for name in ast.walk(node)
            if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)
        }
        changing |= {
            name
            for inner in ast.walk(self.source.definition)
            if isinstance(inner, ast.Nonlocal)
            for name in inner.names
        }
        head = {name: replace(b, constant=UNKNOWN) if name in changing else b for name, b in entry.names.items()}
        errors_before = len(self._put_off)
        while True:  # until the types at the top of the loop can hold all that comes back to it
            del self._put_off[errors_before:]
            self._enter(head, reachable=True)
            if iteration:
                test: Expression = Compute(Opcode.LESS, [Variable(counter), iteration.length], BOOL, site.line)
            else:
                assert isinstance(node, ast.While)
                test = self.test(node.test)
            after_test, edges = dict(self.scope.names), LoopEdges()
            self.reachable = _may_be(test, True)
            body: list[Statement] = []
            if iteration and isinstance(node, ast.For):
                body.append(Evaluate(assign(self, node.target, iteration.item(Variable(counter)))))
            self._loops.append(edges)
            body += [*self.body(node.body), self._leave(edges.repeats)]
            self._loops.pop()
            wider = merge_names([head, *(edge.names for edge in edges.repeats)])
            if wider == head:
                break
            head = wider
        self.scope.meet(site, [entry, *edges.repeats], head)
        self._enter(after_test, _may_be(test, False))
        otherwise = [*self.body(node.orelse), self._leave(edges.exits)]
        self._meet(node, edges.exits)
        keyword = "for" if iteration else "while"
        branch = Branch(test, site.line, keyword, self.source.is_counted)
        loop = Loop(branch, body, otherwise, counter if iteration else None, iteration.length if iteration else None)
        return [Evaluate(iteration.setup if iteration else []), entry.conversions, loop]


def _may_be(test: Expression, outcome: bool) -> bool:
    """numba does not compile a branch that a constant test rules out."""
    return test.constant is UNKNOWN or bool(test.constant) == outcome
