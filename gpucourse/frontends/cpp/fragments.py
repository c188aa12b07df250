"""WMMA: load, store and multiply the fragments of a warp. `ir/tiles.py` says which lane holds what."""

from collections.abc import Callable

from gpucourse.frontends.cpp import accesses, places, pointers
from gpucourse.frontends.cpp.arithmetic import number, operate
from gpucourse.frontends.cpp.c_types import CType
from gpucourse.frontends.cpp.items import InMemory, Item, Members, Pointer
from gpucourse.frontends.cpp.places import as_number, as_pointer
from gpucourse.frontends.cpp.refusals import CppRefusal
from gpucourse.frontends.cpp.translator import Translator
from gpucourse.hardware.tensor_cores import has_tensor_format
from gpucourse.simt.ir.expressions import Compute, Expression, Intrinsic, Part
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.tiles import Tile
from gpucourse.simt.ir.types import INT32, INT64, NONE, Scalar, Tuple

TILE_ALIGNMENT = 32
FORMATS = {"float16": "FP16", "bfloat16": "BF16", "float32": "TF32", "float64": "FP64", "int8": "INT8", "uint8": "INT8"}


def _tile_of(t: Translator, fragment: Item) -> Tile:
    assert isinstance(fragment, Members | InMemory)
    declaration, element = fragment.type.declaration, fragment.type.component
    assert element is not None
    use, layout = (declaration.get_template_argument_type(at).spelling for at in (0, 5))
    m, n, k = map(declaration.get_template_argument_value, (1, 2, 3))
    rows, columns = (m, k) if use.endswith("matrix_a") else (k, n) if use.endswith("matrix_b") else (m, n)
    name = "FP16" if use.endswith("accumulator") else FORMATS[element.dtype.name]
    if not has_tensor_format(t.gpu, name):
        raise CppRefusal.NO_TENSOR_FORMAT(t.line, gpu=t.gpu.name, format=name)
    return Tile(rows, columns, element.dtype, layout.endswith("col_major"))


def _runs(
    t: Translator, tile: Tile, start: Item, stride: Item, by_columns: Item
) -> list[tuple[Pointer, accesses.Layout]]:
    """Where each of a lane's accesses goes, and the elements that it moves."""
    size, kind, line = tile.dtype.itemsize, Scalar(tile.dtype), t.line
    pointer, apart = pointers.held(t, as_pointer(t, start)), t.hold(as_number(t, stride, INT64))
    t.emit(Intrinsic(Opcode.CHECK_TILE, [apart, pointer.offset], NONE, line, size))
    t.emit(accesses.address_of(t, pointer, size, TILE_ALIGNMENT))
    lane = t.hold(Intrinsic(Opcode.LANE_ID, [], INT32, line))
    is_crosswise = as_number(t, by_columns).constant != tile.by_columns  # an accumulator, in memory by columns
    runs: list[tuple[Pointer, accesses.Layout]] = []
    for first in range(0, tile.each_lane, 1 if is_crosswise else tile.run):
        major, minor = (
            t.hold(Compute(Opcode.TILE_COORDINATE, [lane], INT64, line, tile, first, axis))
            for axis in ((1, 0) if is_crosswise else (0, 1))
        )
        index = operate("+", line, operate("*", line, major, apart), minor)
        runs.append(
            (
                pointers.moved(t, pointer, index, size),
                [(k * size, kind) for k in range(1 if is_crosswise else tile.run)],
            )
        )
    return runs


def _load(t: Translator, result: CType, fragment: Item, *where: Item) -> None:
    tile = _tile_of(t, fragment)
    runs = _runs(t, tile, *where)
    values = [value for at, layout in runs for value in accesses.read(t, at, layout, len(layout) * tile.dtype.itemsize)]
    places.scatter(t, fragment, values)


def _store(t: Translator, result: CType, fragment: Members | InMemory, *where: Item) -> None:
    tile, values = _tile_of(t, fragment), iter(places.gather(t, fragment, fragment.type))
    for at, layout in _runs(t, tile, *where):
        accesses.write(t, at, layout, len(layout) * tile.dtype.itemsize, [next(values) for _ in layout])


def _multiply(t: Translator, result: CType, *fragments: Members | InMemory) -> None:
    tiles = tuple(_tile_of(t, fragment) for fragment in fragments)
    d, a = tiles[:2]
    operands = [number(-1, INT32), *(value for own in fragments[1:] for value in places.gather(t, own, own.type))]
    kind, name = Scalar(d.dtype), "FP16 into FP16" if d.dtype.name == "float16" else FORMATS[a.dtype.name]
    fragment, size = Tuple((kind,) * d.each_lane), d.each_lane * d.dtype.itemsize
    sums = t.hold(Intrinsic(Opcode.MMA, operands, fragment, t.line, name, tiles, size=size))
    parts: list[Expression] = [Part(sums, str(at), Opcode.TUPLE_ITEM, kind, at) for at in range(d.each_lane)]
    places.scatter(t, fragments[0], parts)


FRAGMENT_CALLS: dict[str, Callable[..., Item]] = {
    "__load_fragment": _load,
    "__store_fragment": _store,
    "__multiply_fragments": _multiply,
}
