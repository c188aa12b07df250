"""From a trace to time: what fits on a streaming multiprocessor (SM), how it is scheduled, and what bounds it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpucourse.sm.advice import advise
from gpucourse.sm.compiler import CompileReport, compile_report
from gpucourse.sm.copies import break_even, copy_seconds
from gpucourse.sm.occupancies import Occupancy, occupancy
from gpucourse.sm.rooflines import Roofline, roofline
from gpucourse.sm.timelines import Timeline, timeline

if TYPE_CHECKING:
    compare_with_gpu: Any

__all__ = [
    "CompileReport",
    "Occupancy",
    "Roofline",
    "Timeline",
    "advise",
    "break_even",
    "compare_with_gpu",
    "compile_report",
    "copy_seconds",
    "occupancy",
    "roofline",
    "timeline",
]


def __getattr__(name: str) -> Any:
    """Lessons import this one from here. It launches kernels, so it lives in the runtime, and loads on first use."""
    if name == "compare_with_gpu":
        return import_module("gpucourse.runtime.stopwatch").compare_with_gpu
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
