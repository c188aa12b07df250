"""Seeded C++ programs whose threads diverge, and whose behaviour the language defines.

Signed arithmetic gets small operands, a divisor is neither 0 nor -1, a float is made small before it becomes an integer, and
an expression that changes a variable has no other use of it, unless the language orders the two.
"""

import random
from typing import NamedTuple

THREADS, RESULTS = 40, 13  # a warp and a quarter
NARROW = ["bool", "char", "signed char", "unsigned char", "short", "unsigned short"]
SIGNED, UNSIGNED, REAL = ["int", "long long"], ["unsigned", "unsigned long"], ["float", "double"]
INTEGERS = NARROW + SIGNED + UNSIGNED
TYPES = INTEGERS + REAL
BY_RANK = ["int", "unsigned", "long long", "unsigned long", "float", "double"]
LITERALS = {
    "bool": ["true", "false"],
    "char": ["'a'", r"'\xf0'", r"'\n'"],
    "int": ["0", "1", "2", "7", "(-3)", "017", "0b101", "255", "65536", "2147483647", "(-2147483647)"],
    "unsigned": ["0u", "1u", "5u", "0x80000000", "4294967295u"],
    "long long": ["3LL", "(-9LL)", "4294967296LL", "9007199254740993LL", "(-9223372036854775807LL)"],
    "unsigned long": ["2ul", "0xffffffffffffffff", "0x8000008000000001", "sizeof(short)"],
    "float": ["0.1f", "(-2.5f)", "0.f", "16777217.f", "1e-40f", "3e38f", "0x1.8p1f"],
    "double": ["0.1", "(-0.0)", "1.", "1e-3", "1e300", "16777217.0"],
}
MIXERS = ["3", "-7", "2654435761u", "0x9e3779b97f4a7c15"]
COMMON = """
template <class T> __device__ T small(T x) { return x > 0 && x < 100 ? x : x < 0 && x > -100 ? -x : T(1.5); }
template <class T> __device__ unsigned long bits(T x) { return x; }
__device__ unsigned long bits(float x) { return x == x ? __float_as_uint(x) : 1; }
__device__ unsigned long bits(double x) { return x == x ? __double_as_longlong(x) : 1; }
"""


class Term(NamedTuple):
    text: str
    type: str


def common_type(*terms: Term) -> str:
    return max((term.type if term.type in BY_RANK else "int" for term in terms), key=BY_RANK.index)


def below(term: Term, limit: int) -> str:
    """Nearer to zero than the limit, and of its promoted type."""
    return f"small({term.text})" if term.type in REAL else f"({term.text} % {limit})"


def fit_for(kind: str, term: Term) -> str:
    return f"small({term.text})" if term.type in REAL and kind not in [*REAL, "bool"] else term.text


class Writer:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.pick, self.seed, self.names = self.random.choice, seed, 0
        self.element, self.members = self.pick(TYPES), [self.pick(TYPES) for _ in range(3)]
        self.functions: list[tuple[str, str, str]] = []  # the name, the result's type and the parameter's
        self.variables: list[Term] = []
        self.counters: list[Term] = []
        self.result = ""

    def name(self) -> str:
        self.names += 1
        return f"n{self.names}"

    def index(self) -> str:
        """From 0 to 7."""
        term = self.integer(0).text if len(self.variables) == 4 else "i"  # a reference may be to the element itself
        return self.pick(
            [
                f"{term} & 7",
                f"(unsigned){term} % 8",
                f"(i & 3) + 4294967295u + {self.random.randint(1, 5)}",
                f"({term} & 1) * 4 + (i & 3)",
                "(i & 7u) * 2863311531u * 3u",
                "7 - (i & 7)",
                "(unsigned char)(256 + i % 8)",
                "(int)(4294967296LL * i + i % 8)",
                f"(i & 1u) * 2147483648u * 2u + {self.random.randint(0, 7)}",
                "(i % 8 + 2147483648u) + (n - 5 + 2147483648u)",
                "(unsigned long)(i % 8 - 9) + 9",
            ]
        )

    def lvalue(self) -> Term:
        match self.random.randrange(9):
            case 0:
                return Term(f"a[{self.index()}]", self.element)
            case 1:
                steps = ["*p", "p[i % 3]", "p[-(i & 1)]", "(p + 1)[(int)(i % 2u - 1)]", "*(p + i % 2u - 1)", "1[p]"]
                return Term(f"({self.pick(steps)})", self.element)
            case 2:
                at = self.random.randrange(3)
                return Term(f"{self.pick('st')}.m{at}", self.members[at])
        return self.pick(self.variables)

    def integer(self, depth: int) -> Term:
        term = self.expression(depth) if depth else self.pick([*self.variables, *self.counters])
        return Term(f"(int)small({term.text})", "int") if term.type in REAL else term

    def expression(self, depth: int = 2) -> Term:
        if not depth or self.random.random() < 0.15:
            kind = self.pick(list(LITERALS))
            return self.pick([Term(self.pick(LITERALS[kind]), kind), self.lvalue(), self.pick(self.counters)])
        x, y = self.expression(depth - 1), self.expression(depth - 1)
        match self.random.randrange(10):
            case 0:
                kind = self.pick(TYPES)
                return Term(self.pick(["(({}){})", "static_cast<{}>({})"]).format(kind, fit_for(kind, x)), kind)
            case 1:
                return Term(f"({x.text} {self.pick(['<', '<=', '>', '>=', '==', '!=', '&&', '||'])} {y.text})", "bool")
            case 2:
                return Term(f"({self.test()} ? {x.text} : {y.text})", x.type if x.type == y.type else common_type(x, y))
            case 3:
                symbol = self.pick("+-!" if x.type in REAL else "+-!~")
                operand = below(x, 30000) if symbol == "-" and x.type in SIGNED else x.text
                return Term(f"({symbol}{operand})", "bool" if symbol == "!" else common_type(x))
        symbol = self.operator(x, y)
        left, right = self.operands(symbol, x, y)
        return Term(f"({left} {symbol} {right})", common_type(x) if symbol in ("<<", ">>") else common_type(x, y))

    def operator(self, x: Term, y: Term) -> str:
        return self.pick("+-*/" if common_type(x, y) in REAL else [*"+-*/%&|^", "<<", ">>"])

    def operands(self, symbol: str, x: Term, y: Term) -> tuple[str, str]:
        kind = common_type(x, y)
        if symbol == "<<" and x.type not in UNSIGNED:
            return f"({x.text} & 127)", f"({y.text} & 15)"
        if symbol in ("<<", ">>"):
            return x.text, f"({y.text} & {63 if 'long' in x.type else 31})"
        if symbol in "/%":
            return x.text, f"({y.text} == 0 || {y.text} == -1 ? 3 : {y.text})"
        if symbol in "+-*" and kind in SIGNED:
            return below(x, 30000), below(y, 30000)
        return x.text, y.text

    def test(self) -> str:
        return self.pick([f"(i + {self.integer(0).text} % 5) % 3", self.expression(1).text, f"i & {self.pick('1256')}"])

    def change(self) -> str:
        """An expression that changes one lvalue."""
        x, y = self.lvalue(), self.expression()
        if self.random.random() < 0.3:
            return f"{x.text} = {fit_for(x.type, y)}"
        if x.type not in SIGNED and x.type != "bool" and self.random.random() < 0.2:
            return self.pick(["++{}", "--{}", "{}++", "{}--"]).format(x.text)
        symbol = self.operator(x, y)
        if y.type in REAL and x.type not in REAL:
            return f"{x.text} &= 7, {x.text} {self.pick('+*/')}= small({y.text}) / 16 + 1"
        left, right = self.operands(symbol, x, y)
        return f"{'' if left == x.text else f'{x.text} = {left}, '}{x.text} {symbol}= {right}"

    def loop(self, depth: int) -> str:
        k, kind = self.name(), self.pick([*INTEGERS[1:], "int", "int", "unsigned", "float"])
        low, high = (self.pick([str(at), f"{at} + i % 3", f"{at} + n % 3"]) for at in (3, 7))
        step = self.pick(["1", "2", "1 + i % 3", "n - 3", "2u", "3LL"])
        up = self.pick([f"{k}++", f"++{k}", f"{k} += {step}", f"{k} = {k} + ({step})", f"{k} *= 2"])
        down = self.pick([f"{k}--", f"--{k}", f"{k} -= {step}", f"{k} /= 2", f"{k} += -2"])
        bound = self.pick(TYPES[1:])
        rises, falls = (
            f"{k} {self.pick(['<', '<='])} ({bound})({high})",
            f"{k} {self.pick(['>', '>='])} ({bound})({low})",
        )
        forms = [
            *[f"for ({kind} {k} = {low}; {rises}; {up}) @", f"for ({kind} {k} = {high}; {falls}; {down}) @"] * 3,
            f"for ({kind} {k} = {low}; {k} != {high}; {k}++) @",
            f"for ({kind} {k} = {low}; {k}-- > 1;) @",
            f"{{ {kind} {k} = {low}; for (; {rises}; {up}) @ h += {k}; }}",
            f"{{ {kind} {k} = {low}; for (;;) {{ if (++{k} > 7) break; @ }} }}",
            f"{{ {kind} {k} = {low}; while ({k}++ < 7) @ }}",
            f"{{ {kind} {k} = {low}; do @ while (++{k} < 6); }}",
            f"for ({kind} {k} = {low}, end = {high}; {k} < end; {k}++, end--) @",
        ]
        if kind in SIGNED:
            forms += [f"for ({kind} {k} = -({low}); {k} < {end}; {k} += 2) @" for end in ("i % 2", "3u", "2ul")]
            forms += [f"for ({kind} {k} = i % 3; {k} >= -2; {k}--) @"]
        if kind in UNSIGNED:
            forms += [
                f"for ({kind} {k} = {low}; {k} < 9; {k}--) @",
                f"for ({kind} {k} = -4; {k} < -1 - i % 2; {k}++) @",
            ]
            forms += [f"for ({kind} {k} = {low}; {k} < 9; {k} += -1) @", f"for ({kind} {k} = -4; {k} > 3; {k} += 2) @"]
        form = self.pick(forms)
        if self.random.random() < 0.08:
            kind, form = self.element, f"for ({self.pick(['auto', 'const auto&'])} {k} : a) @"
        self.counters.append(Term(k, kind))
        body = self.block(depth - 1, ["break", "continue"])
        self.counters.pop()
        return form.replace("@", f"{{ h = h * 31 + bits({k}); {body} }}")

    def switch(self, depth: int, jumps: list[str]) -> str:
        labels = self.random.sample(["case 0:", "case 1:", "case 2: case -1:", "case 3:", "default:"], 3)
        ends = ["break;", "break;", "", *(f"{jump};" for jump in jumps), self.leave()]
        parts = [f"{label} {self.block(depth - 1, [*jumps, 'break'])} {self.pick(ends)}" for label in labels]
        return f"switch ((int)({self.integer(1).text} % 4) + i % 2) {{ {' '.join(parts)} }}"

    def leave(self) -> str:
        return f"return {fit_for(self.result, self.expression(1))};"

    def statement(self, depth: int, jumps: list[str]) -> str:
        x, y = self.random.sample(self.variables[:4], 2)
        match self.random.randrange(0 if depth else 6, 20):
            case 0 | 1:
                return f"if ({self.test()}) {self.block(depth - 1, jumps)}" + self.pick(
                    ["", f" else {self.block(depth - 1, jumps)}"]
                )
            case 2 | 3 | 4:
                return self.loop(depth)
            case 5:
                return self.switch(depth, jumps)
            case 6 | 7 if jumps:
                return f"if ({self.test()}) {self.pick(jumps)};"
            case 8:
                return f"if (i % 7 == {self.random.randrange(7)} && ({self.test()})) {self.leave()}"
            case 9:
                first, second = (f"({self.change()})" for _ in range(2))
                forms = [f"{first} && {second}", f"{first} || {second}", f"{self.test()} ? !{first} : !{second}"]
                return f"{{ bool b = {self.pick(forms)}; h += b; }}"
            case 10 if self.functions:
                name, result, parameter = self.pick(self.functions)
                call = Term(f"{name}(i, n, {fit_for(parameter, self.expression(1))}, h, a, s)", result)
                return f"{x.text} = {fit_for(x.type, call)};"
            case 11:
                return self.pick(
                    [f"p = a + 1 + ({self.integer(1).text} & 3);", "if (p < a + 5) p++;", "p -= p > &a[1];"]
                )
            case 12:
                return self.pick(["s = t;", "t = i % 2 ? s : t;", "t = s.turned();", "{ auto u = s; s = t; t = u; }"])
            case 13:
                lvalue, name = self.lvalue(), self.name()
                self.variables.append(Term(name, lvalue.type))
                block = self.block(0, jumps)
                self.variables.pop()
                return f"{{ {lvalue.type}& {name} = {lvalue.text}; {block} }}"
            case 14 if y.type != "bool":
                step = Term(self.pick(["++{}", "--{}", "{}++", "{}--"]).format(y.text), y.type)
                return f"{f'{y.text} %= 30000; ' * (y.type in SIGNED)}{x.text} = {fit_for(x.type, step)};"
            case 15 if x.type == y.type:
                return f"({self.test()} ? {x.text} : {y.text}) = {fit_for(x.type, self.expression(1))};"
        return f"{self.change()}; h = h * 31 + bits({self.expression().text});"

    def block(self, depth: int, jumps: list[str], most: int = 2) -> str:
        statements = [self.statement(depth, jumps) for _ in range(self.random.randint(max(1, most - 1), most))]
        return "{\n" + "\n".join(statements) + "\n}"

    def function(self, depth: int, length: int) -> str:
        name, self.result, parameter = self.name(), self.pick(TYPES), self.pick(TYPES)
        self.variables, self.counters, lines = [], [Term("i", "int"), Term("given", parameter)], []
        for at, kind in enumerate([*[self.pick(TYPES)] * 2, self.pick(TYPES), self.pick(TYPES)]):
            first = f"i * {self.pick(['0.37', '-1.1f'])}" if kind in REAL else f"(i + {at}) * {self.pick(MIXERS)}"
            lines.append(f"{kind} v{at} = {first};")
            self.variables.append(Term(f"v{at}", kind))
        body = self.block(depth, [], length)
        digest = " ".join(f"h = h * 31 + bits({x});" for x in ["v0", "v1", "v2", "v3", "t.m0", "t.m1", "t.m2", "p - a"])
        text = f"""__device__ {self.result} {name}(int i, int n, {parameter} given, unsigned long& h, E (&a)[8], S& s) {{
            {" ".join(lines)} E* p = a + 2; S t = s;
            {body}
            {digest} {self.leave()}
        }}"""
        self.functions.append((name, self.result, parameter))
        return text

    def program(self) -> str:
        functions = "\n".join([self.function(1, 2), self.function(2, 6)])
        m0, m1, m2 = self.members
        return f"""namespace program{self.seed} {{
        using E = {self.element};
        struct S {{
            {m0} m0; {m1} m1; {m2} m2;
            __device__ S turned() const {{ return {{({m0})!m1, ({m1})(m2 > 3), m2}}; }}
        }};
        {functions}
        __global__ void kernel(unsigned long* results, int n) {{
            int i = threadIdx.x;
            unsigned long h = 0, *out = results + i * {RESULTS};
            E a[8];
            for (int k = 0; k < 8; k++) a[k] = i * k - 20;
            S s = {{({m0})i, ({m1})(3 - i), ({m2})(i * 77)}};
            *out++ = bits({self.functions[-1][0]}(i, n, i % 5, h, a, s));
            *out++ = h; *out++ = bits(s.m0); *out++ = bits(s.m1); *out++ = bits(s.m2);
            for (E x : a) *out++ = bits(x);
        }}
        }}"""


def program(seed: int) -> str:
    """It needs `COMMON` before it."""
    return Writer(seed).program()
