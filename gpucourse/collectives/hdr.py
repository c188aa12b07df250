"""H-D_R, recursive halving and doubling: partners at distances q/2, …, 2, 1, and back.

It needs a power of two, q. With p = q + e ranks, the first 2e pair up and one of each pair sits out (the fold). The q
that remain are the *members*, and the vector is cut into q chunks.
"""

from gpucourse.collectives.nhr import distances
from gpucourse.collectives.transfers import Steps, Transfer


def largest_power_of_two(p: int) -> int:
    return 1 << (p.bit_length() - 1)  # p with only its highest bit


class Members:
    """Member v is rank `rank[v]`. `pairs` has each member that stands for two ranks, with the rank that sits out."""

    def __init__(self, p: int, root: int = 0) -> None:
        self.q = q = largest_power_of_two(p)
        e = p - q
        stays = root % 2 if root < 2 * e else 0  # the even rank of a pair, unless that would lose the root
        self.rank = [2 * v + stays if v < e else v + e for v in range(q)]
        self.pairs = [(self.rank[v], self.rank[v] ^ 1) for v in range(e)]
        self.root = self.rank.index(root)
        self.rising = distances(q)
        self.falling = self.rising[::-1]

    def send(self, v: int, d: int, chunks: range, reduce: bool = False) -> Transfer:
        """From member v to its partner at distance d."""
        return Transfer(self.rank[v], self.rank[v ^ d], tuple(chunks), reduce)

    def fold(self) -> Steps:
        return [[Transfer(idle, member, tuple(range(self.q)), reduce=True) for member, idle in self.pairs]]

    def unfold(self, chunks: int) -> Steps:
        return [[Transfer(member, idle, tuple(range(chunks))) for member, idle in self.pairs]]

    def halve(self) -> Steps:
        """Each member gives away the half that its partner is to finish. Member v ends with chunk v."""
        return [[self.send(v, d, chunk_run(v ^ d, d), reduce=True) for v in range(self.q)] for d in self.falling]


def chunk_run(v: int, d: int) -> range:
    """The d consecutive chunks among which chunk v lies."""
    return range(v // d * d, v // d * d + d)


def all_reduce(p: int) -> Steps:
    members = Members(p)
    double = [[members.send(v, d, chunk_run(v, d)) for v in range(members.q)] for d in members.rising]
    return members.fold() + members.halve() + double + members.unfold(members.q)


def reduce(p: int, root: int) -> Steps:
    members = Members(p, root)
    gather = [
        [members.send(v, d, chunk_run(v, d)) for v in range(members.q) if (v ^ members.root) % (2 * d) == d]
        for d in members.rising
    ]
    return members.fold() + members.halve() + gather


def broadcast(p: int, root: int) -> Steps:
    """A binary tree, in which the whole vector travels."""
    members = Members(p, root)
    tree = [
        [members.send(v, d, range(p)) for v in range(members.q) if (v - members.root) % (2 * d) == 0]
        for d in members.falling
    ]
    return tree + members.unfold(p)
