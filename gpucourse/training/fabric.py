"""What a collective costs among some of a cluster's GPUs. Every time is the cost of one of our schedules."""

from dataclasses import dataclass
from functools import lru_cache

from gpucourse.collectives import Link, schedule
from gpucourse.text.language import tr


@lru_cache(maxsize=1024)  # the tree has no formula, so its cost needs its steps
def _seconds(operator: str, algorithm: str, ranks: int, size: float, link: Link) -> float:
    return schedule(operator, algorithm, ranks).cost(size, link)


@dataclass(frozen=True)
class Fabric:
    """Servers of `per_server` GPUs. With no `inside` link, each GPU is a server of its own."""

    link: Link
    inside: Link | None
    per_server: int
    algorithm: str

    def is_inside(self, ranks: int) -> bool:
        """Whether so many neighbouring GPUs are all in one server."""
        return self.inside is not None and ranks <= self.per_server

    def link_among(self, ranks: int) -> str:
        """The resource that their collectives keep busy."""
        return "inside" if self.is_inside(ranks) else "link"

    def require_whole_servers(self, gpus: int, group: int) -> None:
        if self.is_inside(gpus) or self.inside is None:
            return
        if gpus % self.per_server or max(group, self.per_server) % min(group, self.per_server):
            raise ValueError(
                tr(
                    "{gpus} GPUs in groups of {group} do not fill servers of {per_server} evenly. Change gpus, group "
                    "or per_server.",
                    gpus=gpus,
                    group=group,
                    per_server=self.per_server,
                )
            )

    def seconds(self, operator: str, size: float, ranks: int, stride: int = 1) -> float:
        """Among `ranks` GPUs that are `stride` apart. As in `allreduce_by_levels`, a ring works inside each server,
        and each GPU's link then carries only its own share."""
        if not size or ranks == 1:
            return 0.0
        together = min(ranks, max(1, self.per_server // stride))
        if operator == "alltoall":  # nothing can be added up first, so the outer link has it all to carry
            link = self.inside if self.inside and together == ranks else self.link
            return min(_seconds(operator, name, ranks, size, link) for name in ("pairwise", "bruck"))
        if self.inside is None:
            return _seconds(operator, self.algorithm, ranks, size, self.link)
        between = _seconds(operator, self.algorithm, ranks // together, size / together, self.link)
        return _seconds(operator, "ring", together, size, self.inside) + between
