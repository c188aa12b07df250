"""One message, and one step of messages."""

from typing import NamedTuple


class Transfer(NamedTuple):
    """Rank `src` sends these chunks to rank `dst`, which combines them with its own if `reduce`, else replaces them.

    >>> print(Transfer(src=0, dst=1, chunks=(2, 3), reduce=True))
    0→1:+2,3
    """

    src: int
    dst: int
    chunks: tuple[int, ...]
    reduce: bool = False

    def __str__(self) -> str:
        sign = "+" if self.reduce else ""
        return f"{self.src}→{self.dst}:{sign}{','.join(map(str, self.chunks))}"


Step = tuple[Transfer, ...]
Steps = list[list[Transfer]]
