"""NCCL's double binary tree: each half of the vector is summed up one tree, and the result is copied back down it.

A rank that has children in one tree is a leaf in the other, so all links are used. Each half is cut into pieces that
follow one another through the tree, as on a conveyor belt.
"""

from gpucourse.collectives.transfers import Steps, Transfer

Tree = dict[int, int]  # the parent of each rank but the root


def trees(p: int) -> tuple[Tree, Tree]:
    """The second is the first one mirrored, or for an odd number of ranks shifted by one."""
    first = {}
    for rank in range(1, p):
        lowest_bit = rank & -rank
        cleared = rank - lowest_bit
        parent = cleared | (2 * lowest_bit)  # in a full tree: the lowest bit moves up by one
        first[rank] = parent if parent < p else cleared

    def moved(rank: int) -> int:
        return (rank + 1) % p if p % 2 else p - 1 - rank

    return first, {moved(rank): moved(parent) for rank, parent in first.items()}


def depth(tree: Tree, rank: int) -> int:
    return 1 + depth(tree, tree[rank]) if rank in tree else 0


def all_reduce(p: int, pieces: int) -> Steps:
    first, second = trees(p)
    height = max((depth(first, rank) for rank in first), default=0)
    steps: Steps = [[] for _ in range(2 * height + pieces - 1)]
    for half, tree in enumerate([first, second]):
        for rank, parent in tree.items():
            level = depth(tree, rank)
            for piece in range(pieces):
                chunk = (half * pieces + piece,)
                steps[height - level + piece].append(Transfer(rank, parent, chunk, reduce=True))
                steps[height + level - 1 + piece].append(Transfer(parent, rank, chunk))
    return steps
