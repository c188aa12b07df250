"""What a thread can do alone, other than arithmetic: find where it is, declare an array, print, and end."""

from collections.abc import Callable

import numpy as np

from gpucourse.simt.errors import Line
from gpucourse.simt.ir.allocations import Placement
from gpucourse.simt.ir.types import Value
from gpucourse.simt.lanes import Lanes
from gpucourse.simt.machine.batch import Batch
from gpucourse.simt.notes import NoteText
from gpucourse.simt.sanitizer.messages import HazardText

MAX_PRINTED = 10_000


def index(name: str, axis: int, batch: Batch, lanes: Lanes, line: Line) -> Value:
    return lanes.layout.pick(batch.special_register(name, axis))


def lane_id(batch: Batch, lanes: Lanes, line: Line) -> Value:
    whole = lanes.layout.whole
    in_block = np.arange(whole.threads_per_block, dtype=np.int32).reshape(1, 1, *whole.shape[2:])
    return lanes.layout.pick(in_block % whole.warp_size)


def dynamic_shared(itemsize: int, batch: Batch, lanes: Lanes, line: Line) -> Value:
    """The bytes that the launch asks for. They follow the fixed arrays, and all such views share them."""
    length = batch.run.launch.dynamic_shared // itemsize
    return np.int64(batch.run.program.dynamic_shared_start), (np.int64(length),), (np.int64(itemsize),)


def declare_local(array: Placement, batch: Batch, lanes: Lanes) -> Value:
    address, shape, strides = array.value
    frame = batch.depth * batch.local.frame
    batch.local.make_room(batch.depth)
    batch.local_checker.init_check.forget(lanes, range(array.span.start + frame, array.span.stop + frame))
    return address + frame, shape, strides


def check_set(name: str, line: Line, batch: Batch, lanes: Lanes, is_set: Value) -> None:
    if unset := lanes.where(~is_set):
        batch.report("uninitialized", line, unset, HazardText.UNSET_VARIABLE, name=name)


def report_no_value(text: str, batch: Batch, lanes: Lanes, line: Line) -> None:
    batch.report("uninitialized", line, lanes, HazardText.NO_VALUE, text=text)


def report_abort(exception: type[BaseException], text: str, batch: Batch, lanes: Lanes, line: Line) -> None:
    """`exception` is what the launch raises under debug=True."""
    run = batch.run
    run.aborts[line] += lanes.count
    template = NoteText.RAISED_IN_HEADER if line.header else NoteText.RAISED
    message = template(number=line.number, header=line.header, who=batch.name_first(lanes), text=text)
    run.raised = run.raised or exception(message)


def write(format_line: Callable[..., str], batch: Batch, lanes: Lanes, line: Line, *columns: Value) -> Value:
    """As on a GPU, the lines appear when the launch is over."""
    run = batch.run
    shown = min(lanes.count, max(0, MAX_PRINTED - run.lines_printed))
    flat = [lanes.flat(column) for column in columns]
    run.printed += [format_line(*(column[lane] for column in flat)) for lane in range(shown)]
    if run.lines_printed <= MAX_PRINTED < run.lines_printed + lanes.count:
        run.printed.append(NoteText.PRINTED_TOO_MUCH(limit=MAX_PRINTED) + "\n")
    run.lines_printed += lanes.count
    return ()
