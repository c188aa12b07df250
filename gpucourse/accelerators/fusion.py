"""A compiler pass that groups the operators of a graph into fewer kernels."""

from dataclasses import replace

from gpucourse.accelerators.graphs import ELEMENTWISE, Graph, GraphNode
from gpucourse.text.language import tr


def fuse(graph: Graph) -> Graph:
    """A new graph, in which each elementwise operator joins the kernel that computes the last of its inputs.

    It joins only if that kernel's tensors have the operator's own shape. The kernel can then finish each element
    while it is still on the chip. Every other operator starts a new kernel.

    >>> import numpy as np
    >>> from gpucourse.accelerators import export
    >>> graph = export(lambda x: np.exp(2 * x), x=np.ones(100, np.float32))
    >>> fuse(graph)
    kernel 1: t1 = Mul(2, x); t2 = Exp(t1)
    >>> graph.run().bytes_moved, fuse(graph).run().bytes_moved
    (1600, 800)
    """
    if not isinstance(graph, Graph):
        raise TypeError(
            tr("fuse needs a graph, as in fuse(export(model, x=x)), not a {kind}.", kind=type(graph).__name__)
        )
    kernels: list[list[GraphNode]] = []
    kernel_of: dict[str, int] = {}
    for node in graph.nodes:
        # Only the last of these kernels will do: in an earlier one, some input would not exist yet.
        home = max((kernel_of[name] for name in node.inputs if name in kernel_of), default=None)
        if home is None or node.operator not in ELEMENTWISE or kernels[home][-1].shape != node.shape:
            home = len(kernels)
            kernels.append([])
        kernels[home].append(node)
        kernel_of[node.output] = home
    return replace(graph, kernels=tuple(map(tuple, kernels)))
