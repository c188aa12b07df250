"""Index arithmetic as algebra: `4 * (y + 1)` is `4y + 4`, and so a fixed distance from `4 * y`."""

from gpucourse.sm.codegen.instructions import Input, Result, Sum

MAX_TERMS = 6


def as_sum(value: Input) -> Sum | None:
    if isinstance(value, int):
        return Sum(frozenset(), value)
    if isinstance(value, Result):
        return None if value.loads_behind else Sum(frozenset({(value, 1)}), 0)
    return value if isinstance(value, Sum) else None


def simplest(terms: dict[Result, int], constant: int) -> Input:
    kept = [(term, factor) for term, factor in terms.items() if factor]
    if len(kept) == 1 and kept[0][1] == 1 and not constant:
        return kept[0][0]
    return Sum(frozenset(kept), constant) if kept else constant


def added(one: Sum, other: Sum, sign: int = 1) -> Input | None:
    terms = dict(one.terms)
    for term, factor in other.terms:
        terms[term] = terms.get(term, 0) + sign * factor
    return simplest(terms, one.constant + sign * other.constant) if len(terms) <= MAX_TERMS else None


def scaled(value: Sum, by: int) -> Input:
    return simplest({term: factor * by for term, factor in value.terms}, value.constant * by)


def variable_part(value: Input) -> object:
    if isinstance(value, Sum):
        return value.terms
    return frozenset({(value, 1)}) if isinstance(value, Result) else None
