"""The ways to split a step among GPUs."""

from gpucourse.text.language import later, tr_as
from gpucourse.text.spelling import choose

TITLES = {
    "data": later("Data parallelism"),
    "sharded": later("Sharded data parallelism"),
    "tensor": later("Tensor parallelism"),
    "expert": later("Expert parallelism"),
}
ALIASES = {f"{name} {word}": name for name in TITLES for word in ("parallel", "parallelism")} | {
    "DP": "data",
    "DDP": "data",
    "FSDP": "sharded",
    "ZeRO-3": "sharded",
    "sharded data parallelism": "sharded",
    "TP": "tensor",
    "EP": "expert",
    "MoE": "expert",
    "数据并行": "data",
    "分片数据并行": "sharded",
    "张量并行": "tensor",
    "专家并行": "expert",
}


def split_name(typed: object) -> str:
    return choose(typed, TITLES, tr_as("of a step among GPUs", "split"), ALIASES)
