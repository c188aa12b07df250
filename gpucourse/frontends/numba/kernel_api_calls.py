"""numba.cuda's thread indices, array declarations and vector types, and the table of all its functions."""

import ast
import difflib
from functools import partial
from typing import Any, Literal

import numpy as np

from gpucourse.frontends.numba import indexing
from gpucourse.frontends.numba.atomic_calls import ATOMIC_CALLS
from gpucourse.frontends.numba.builder import Handler, Site
from gpucourse.frontends.numba.conversions import cast
from gpucourse.frontends.numba.implicit_code import hold_each
from gpucourse.frontends.numba.intrinsic_calls import INTRINSIC_CALLS
from gpucourse.frontends.numba.outer_values import INDICES, Computed, CudaName, element_type, static
from gpucourse.frontends.numba.sync_calls import SYNC_CALLS
from gpucourse.simt.ir.accesses import LocalArray
from gpucourse.simt.ir.allocations import WIDEST_ELEMENT
from gpucourse.simt.ir.expressions import Compute, Constant, Expression, Intrinsic, Pack, Then
from gpucourse.simt.ir.opcodes import INDEX_OPCODES, Opcode
from gpucourse.simt.ir.types import INT32, INT64, Array, Region, Scalar, Tuple, dynamic_roots
from gpucourse.simt.program import MAX_LOCAL_BYTES
from gpucourse.simt.refusals import Caution, Refusal

# NVIDIA's compiler does not know these when they are imported by name.
ONLY_AS_MEMBERS = {*INDICES, "laneid", "warpsize", "shared", "local", "const", "atomic"}
C_NAMES = {"char": "i1", "short": "i2", "int": "i4", "long": "i8", "longlong": "i8", "float": "f4", "double": "f8"}


def cuda_member(site: Site, path: str) -> Expression:
    """The value of cuda.<path>, or a name to be called or looked into further."""
    name, _, axis = path.partition(".")
    if name in INDICES and axis:
        if axis not in ("x", "y", "z"):
            raise site.refuse(Refusal.NO_SUCH_AXIS, name=name, axis=axis)
        return _index(site, name, "xyz".index(axis))
    if path == "laneid":
        return Intrinsic(Opcode.LANE_ID, [], INT32, site.line)
    if path == "warpsize":
        return Constant(np.int32(site.builder.warp_size), INT32)
    if path in np.sctypeDict and path[-1].isdigit():  # numba-cuda offers the types too
        return static(Scalar(np.dtype(path)))
    known = [*INDICES, "laneid", "warpsize", *CUDA_CALLS]
    if path and name != "libdevice" and not any(other == path or other.startswith(f"{path}.") for other in known):
        near = difflib.get_close_matches(path, known, n=1, cutoff=0.75)
        raise site.refuse(Refusal.MISSPELT_CUDA if near else Refusal.UNKNOWN_CUDA, path=path, near="".join(near))
    return static(CudaName(path))


def _index(site: Site, name: str, axis: int) -> Expression:
    return Intrinsic(INDEX_OPCODES[name], [], INT32, site.line, axis)


def _along_axes(opcode: Opcode, names: tuple[str, ...], site: Site, ndim: Expression) -> Expression:
    if not isinstance(ndim.constant, int) or ndim.constant not in (1, 2, 3):
        raise site.refuse(Refusal.NUMBER_OF_AXES)
    axes = [
        Compute(opcode, [_index(site, name, axis) for name in names], INT64, site.line) for axis in range(ndim.constant)
    ]
    return axes[0] if ndim.constant == 1 else Pack(axes)


def _declare(
    space: Literal["shared", "local"],
    site: Site,
    shape: Expression,
    dtype: Expression,
    alignment: Expression | None = None,
) -> Expression:
    given: Any = shape.constant if isinstance(shape.constant, tuple) else (shape.constant,)
    if not all(isinstance(size, int | np.integer) and size >= 0 for size in given):
        raise site.refuse(Refusal.SHAPE_NOT_CONSTANT)
    if any(isinstance(size, Computed | np.integer) for size in given):
        site.caution(Caution.COMPUTED_SHAPE)
    sizes, element = tuple(map(int, given)), element_type(site, dtype)
    if space == "shared" and sizes == (0,):
        kind = Array(element, 1, Region(space, dynamic_roots(site.target or ast.unparse(site.node))))
        return Intrinsic(Opcode.DYNAMIC_SHARED_ARRAY, [], kind, site.line, element.itemsize)
    declarations = site.builder.shared if space == "shared" else site.builder.local
    boundary = alignment.constant if alignment and isinstance(alignment.constant, int) else 1
    if space == "local":  # so that no two arrays share a row of the interleaved memory
        boundary = WIDEST_ELEMENT
    placement = declarations.declare(
        (site.node, sizes, element), site.target or f"a {space} array", sizes, element, boundary
    )
    if site.builder.local.size > MAX_LOCAL_BYTES:
        raise site.refuse(Refusal.TOO_MUCH_LOCAL, size=site.builder.local.size, limit=MAX_LOCAL_BYTES)
    kind = Array(element, len(sizes), Region(space, frozenset({f"{space} {placement.address}"})))
    return Constant(placement.value, kind) if space == "shared" else LocalArray(placement, kind)


def _constant_array(site: Site, ndarray: Expression) -> Expression:
    if not isinstance(ndarray.type, Array) or ndarray.type.region.space != "constant":
        raise site.refuse(Refusal.NOT_A_CONSTANT_ARRAY)
    return ndarray


def _vector(dtype: np.dtype[Any], size: int, site: Site, *parts: Expression) -> Expression:
    """It is made of numbers and of shorter vectors, in any mixture."""
    saves, held = hold_each(site, parts)
    numbers: list[Expression] = []
    for part in held:
        numbers += indexing.items(part) if isinstance(part.type, Tuple) else [part]
    if len(numbers) != size:
        raise site.refuse(Refusal.VECTOR_SIZE, given=len(numbers), size=size)
    return Then(*saves, Pack([cast(site, number, Scalar(dtype)) for number in numbers], tuple("xyzw"[:size])))


def _hinted(site: Site, array: Expression, i: Expression, value: Expression | None = None) -> Expression:
    """A load or a store with a hint to the caches, which changes no counter."""
    lvalue = indexing.subscript(site, array, [i], "the array")
    if not isinstance(lvalue, indexing.Element):
        raise site.refuse(Refusal.WRONG_TYPES, types=f"{array.type}, {i.type}")
    return indexing.store(site, lvalue, value) if value else indexing.load(site, lvalue)


def _vector_calls() -> dict[str, Handler]:
    codes = C_NAMES | {f"u{name}": f"u{code[1]}" for name, code in C_NAMES.items() if code[0] == "i"}
    names = {name: np.dtype(code) for name, code in codes.items()}
    names |= {f"{dtype.name}x": dtype for dtype in names.values()}
    return {f"{name}{size}": partial(_vector, dtype, size) for name, dtype in names.items() for size in (1, 2, 3, 4)}


CUDA_CALLS: dict[str, Handler] = {
    "grid": partial(_along_axes, Opcode.GRID_POSITION, ("blockIdx", "blockDim", "threadIdx")),
    "gridsize": partial(_along_axes, Opcode.GRID_EXTENT, ("gridDim", "blockDim")),
    "shared.array": partial(_declare, "shared"),
    "local.array": partial(_declare, "local"),
    "const.array_like": _constant_array,
    **dict.fromkeys(["ldca", "ldcg", "ldcs", "ldlu", "ldcv"], lambda site, array, i: _hinted(site, array, i)),
    **dict.fromkeys(["stcg", "stcs", "stwb", "stwt"], lambda site, array, i, value: _hinted(site, array, i, value)),
    **_vector_calls(),
    **SYNC_CALLS,
    **ATOMIC_CALLS,
    **INTRINSIC_CALLS,
}
