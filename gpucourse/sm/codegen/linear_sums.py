"""Index arithmetic as algebra: `4 * (y + 1)` is `4y + 4`, and so a fixed distance from `4 * y`."""

from gpucourse.sm.codegen.instructions import Input, LinearSum, RuntimeValue

MAX_TERMS = 6  # a longer sum is hardly an index, and is computed as written


def as_sum(value: Input) -> LinearSum | None:
    if isinstance(value, int):
        return LinearSum(frozenset(), value)
    if isinstance(value, RuntimeValue):
        return None if value.load_depth else LinearSum(frozenset({(value, 1)}), 0)
    return value if isinstance(value, LinearSum) else None


def simplest(terms: dict[RuntimeValue, int], constant: int) -> Input:
    kept = [(term, factor) for term, factor in terms.items() if factor]
    if not kept:
        return constant
    (term, factor), *others = kept
    if factor == 1 and not others and not constant:
        return term
    return LinearSum(frozenset(kept), constant)


def added(one: LinearSum, other: LinearSum, sign: int = 1) -> Input | None:
    terms = dict(one.terms)
    for term, factor in other.terms:
        terms[term] = terms.get(term, 0) + sign * factor
    return simplest(terms, one.constant + sign * other.constant) if len(terms) <= MAX_TERMS else None


def scaled(value: LinearSum, by: int) -> Input:
    return simplest({term: factor * by for term, factor in value.terms}, value.constant * by)


def variable_part(value: Input) -> object:
    if isinstance(value, LinearSum):
        return value.terms
    return frozenset({(value, 1)}) if isinstance(value, RuntimeValue) else None
