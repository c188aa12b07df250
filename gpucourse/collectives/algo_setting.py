"""Read a value of the HCCL_ALGO environment variable as HCCL's own parser does: spaces do not count, but case does."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType

from gpucourse.collectives.operators import operator_name
from gpucourse.text.language import joined, later, tr, tr_as
from gpucourse.text.spelling import commas, squash

MAX_LENGTH = 1024
EVERY_OPERATOR = later("all operators")
LEVELS = {
    "level0": later("inside a server"),
    "level1": later("between servers"),
    "level2": later("between superpods"),
    "level3": later("a fourth level"),
}
DOCUMENTED = {
    "level0": ["NA"],
    "level1": ["ring", "H-D_R", "NHR", "NHR_V1", "NB", "AHC", "pipeline", "pairwise"],
    "level2": ["ring", "H-D_R", "NHR", "NB", "pipeline"],
    "level3": [],
}
ALGORITHMS = ["NA", *DOCUMENTED["level1"], "null", "fullmesh", "AHC_BROKE"]
DOCUMENTED_OPERATORS = ["allgather", "reducescatter", "allreduce", "broadcast", "reduce", "scatter", "alltoall"]
UNDOCUMENTED_OPERATORS = ["send", "receive", "gather", "sendrecv"]
OPERATORS = [*DOCUMENTED_OPERATORS, *UNDOCUMENTED_OPERATORS]


@dataclass(frozen=True)
class AlgoSetting:
    """For each operator that is named, or for "all operators", the algorithm that each named level asks for.

    >>> parse_algo("level0:NA;level1:ring;level2:NHR").between_superpods("allreduce")
    'NHR'
    """

    entries: Mapping[str, Mapping[str, str]]
    notes: tuple[str, ...]

    def between_superpods(self, operator: str) -> str | None:
        """What this asks of level 2, to be passed to `select`; None if it leaves the choice to HCCL."""
        levels = self.entries.get(operator_name(operator).removesuffix("v")) or self.entries.get(EVERY_OPERATOR, {})
        asked = levels.get("level2")
        return asked if asked in DOCUMENTED["level2"] and levels.get("level1") != "AHC" else None

    def __repr__(self) -> str:
        lines = [
            tr(
                "{operator}, {level}: {algorithm}",
                operator=_shown(operator),
                level=tr(LEVELS[level]),
                algorithm=tr("automatic") if name == "NA" else name,
            )
            for operator, levels in self.entries.items()
            for level, name in sorted(levels.items())
        ]
        return "\n".join([*lines, tr("Whatever is not named is chosen automatically."), *self.notes])


def parse_algo(text: str) -> AlgoSetting:
    """Parse and explain either form of HCCL_ALGO. What HCCL would reject is a ValueError.

    >>> parse_algo("allreduce=level0:NA;level2:NB").between_superpods("AllReduce")
    'NB'
    """
    if not isinstance(text, str) or len(text) > MAX_LENGTH:
        raise ValueError(tr("HCCL_ALGO must be text of at most {most:,} characters.", most=MAX_LENGTH))
    parts = _split(text.replace(" ", ""), "/") if text.strip() else []
    unnamed = sum("=" not in part for part in parts)
    if unnamed and len(parts) > 1:
        fault = (
            tr("HCCL_ALGO has several global entries.")
            if unnamed == len(parts)
            else tr("HCCL_ALGO mixes the global form with the per-operator form.")
        )
        cure = tr("Give one global entry, or start each with an operator: allreduce=level0:NA;…")
        raise ValueError(joined([fault, cure]))
    entries: dict[str, Mapping[str, str]] = {}
    notes = []
    for part in parts:
        if part.count("=") > 1:
            raise ValueError(
                tr("HCCL_ALGO has two operators in the entry {part!r}. Put a '/' between their entries.", part=part)
            )
        name, _, levels = part.rpartition("=")
        operator = _exactly(name, OPERATORS, tr("operator")) if "=" in part else EVERY_OPERATOR
        if operator in entries:
            notes.append(tr("{operator} is named twice; the last is shown.", operator=operator))
        if operator in UNDOCUMENTED_OPERATORS:
            notes.append(tr("The manual does not list the operator {operator}.", operator=operator))
        entries[operator] = found = _levels(levels)
        notes += [
            tr("HCCL's parser accepts {level}:{name}, but its manual does not list it.", level=level, name=name)
            for level, name in found.items()
            if name not in DOCUMENTED[level]
        ]
        if found.get("level1") == "AHC" and "level2" in found:
            notes.append(tr("AHC at level1 overrides level2."))
    return AlgoSetting(MappingProxyType(entries), tuple(dict.fromkeys(notes)))


def _shown(operator: str) -> str:
    return tr(operator) if operator == EVERY_OPERATOR else operator


def _split(text: str, separator: str) -> list[str]:
    parts = text.split(separator)
    if "" in parts:
        raise ValueError(
            tr(
                "HCCL_ALGO has nothing before or after a {separator!r}, in {text!r}. Remove the spare {separator!r}.",
                separator=separator,
                text=text,
            )
        )
    return parts


def _levels(text: str) -> Mapping[str, str]:
    levels: dict[str, str] = {}
    for item in _split(text, ";"):
        level, colon, name = item.partition(":")
        if not colon:
            raise ValueError(
                tr(
                    "HCCL_ALGO has {item!r} where it needs level:algorithm, such as level1:ring, with a plain colon.",
                    item=item,
                )
            )
        if _exactly(level, LEVELS, tr_as("of a cluster", "level")) in levels:
            raise ValueError(tr("HCCL_ALGO sets {level} twice in one entry. Keep one.", level=level))
        levels[level] = _exactly(name, ALGORITHMS, tr("algorithm"))
    return MappingProxyType(levels)


def _exactly(typed: str, names: Iterable[str], what: str) -> str:
    if typed in names:
        return typed
    near = [name for name in names if squash(name) == squash(typed).removesuffix("v")]
    cure = (
        tr("HCCL is strict about spelling and case: write {name}.", name=near[0])
        if near
        else tr("Choose from: {names}.", names=commas(names))
    )
    raise ValueError(joined([tr("HCCL_ALGO has the unknown {what} {typed!r}.", what=what, typed=typed), cure]))
