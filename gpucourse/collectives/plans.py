"""The bare data of a schedule, which the executor, the verifier and the cost model work on."""

import re
from dataclasses import dataclass

from gpucourse.collectives.hccl import TITLES
from gpucourse.collectives.operators import OPERATORS, Collective
from gpucourse.collectives.transfers import Step
from gpucourse.text.language import later, tr, tr_label
from gpucourse.text.spelling import commas, counted

OTHER_TITLES = {"pairwise": "pairwise", "bruck": "Bruck", "tree": later("double binary tree")}
# Running or verifying keeps every chunk for every rank.
MAX_CELLS = 2**22


@dataclass(frozen=True)
class Plan:
    operator: str
    ranks: int
    steps: tuple[Step, ...]
    algorithm: str
    root: int
    counts: tuple[int, ...] | None
    chunks: int
    levels: tuple[int, ...]  # how it groups the ranks, innermost first

    @property
    def kind(self) -> Collective:
        return OPERATORS[self.operator]

    def require_room(self) -> None:
        if self.ranks * self.chunks > MAX_CELLS:
            raise ValueError(
                tr(
                    "{title} is too large to follow chunk by chunk. Use fewer ranks; `cost` takes any number.",
                    title=self.title,
                )
            )

    def chunk_name(self, chunk: int) -> str:
        return f"{chunk // self.ranks}▸{chunk % self.ranks}" if self.kind.before == "sender" else str(chunk)

    @property
    def title(self) -> str:
        fields = {"operator": self.kind.title, "algorithm": self._algorithm_title, "ranks": counted(self.ranks, "rank")}
        if self.kind.rooted:
            return tr("{operator} by {algorithm} on {ranks} with root {root}", root=self.root, **fields)
        return tr("{operator} by {algorithm} on {ranks}", **fields)

    @property
    def _algorithm_title(self) -> str:
        name = str((TITLES | OTHER_TITLES).get(self.algorithm, self.algorithm))
        if levels := re.fullmatch(r"levels \((.+)\)", name):
            return tr("levels ({algorithms})", algorithms=commas(levels[1].split(", ")))
        return tr_label(name)
