"""Pipeline, between superpods: a ring between the groups, while each group works on other chunks inside itself.

There are G groups of m ranks, and G rounds t. Rank and chunk (g, i) are number g·m + i. Inside a group this shows the
net effect as one exchange between all pairs; HCCL takes several steps for that, unless m is 2.
"""

from itertools import permutations, product

from gpucourse.collectives.transfers import Steps, Transfer


class Groups:
    def __init__(self, p: int, m: int) -> None:
        self.count = p // m
        self.m = m
        self.pairs = [(g, i, j) for g in range(self.count) for i, j in permutations(range(m), 2)]

    def number(self, g: int, i: int) -> int:
        return g % self.count * self.m + i

    def ring_step(self, t: int, reduce: bool) -> list[Transfer]:
        """Each rank passes its chunk of group g − t to its counterpart in the next group."""
        return [
            Transfer(self.number(g, i), self.number(g + 1, i), (self.number(g - t, i),), reduce)
            for g, i in product(range(self.count), range(self.m))
        ]


def all_gather(p: int, m: int) -> Steps:
    """A rank shares the chunk that has just arrived with its group, and passes it on round the ring."""
    groups = Groups(p, m)
    number = groups.number
    steps = []
    for t in range(groups.count):
        step = [Transfer(number(g, i), number(g, j), (number(g - t, i),)) for g, i, j in groups.pairs]
        if t < groups.count - 1:
            step += groups.ring_step(t, reduce=False)
        steps.append(step)
    return steps


def reduce_scatter(p: int, m: int) -> Steps:
    """A group sums the chunks that it will pass on in the next round, while it passes on those of the last."""
    groups = Groups(p, m)
    number = groups.number
    steps = []
    for t in range(groups.count):
        step = [Transfer(number(g, i), number(g, j), (number(g - 1 - t, j),), reduce=True) for g, i, j in groups.pairs]
        if t > 0:
            step += groups.ring_step(t, reduce=True)
        steps.append(step)
    return steps
