"""Reach this machine's OpenCL devices, through the optional pyopencl."""

import contextlib
from importlib import import_module
from typing import Any

from gpucourse.text.language import tr


class Unavailable(RuntimeError):
    """There is no device to be had through one API. The message says why.

    >>> from unittest.mock import patch
    >>> from gpucourse.listings import Unavailable, add_with_opencl
    >>> try:
    ...     with patch.dict("sys.modules", pyopencl=None):  # as if it were not installed
    ...         add_with_opencl([1], [2])
    ... except Unavailable as reason:
    ...     print(reason)
    not asked. Run `pip install pyopencl` in this environment.
    """


def pyopencl() -> Any:
    try:
        return import_module("pyopencl")
    except ImportError:
        raise Unavailable(tr("not asked. Run `pip install pyopencl` in this environment.")) from None


def opencl_devices() -> list[Any]:
    cl = pyopencl()
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        raise Unavailable(tr("no driver is installed. PoCL, in conda-forge, is one for the CPU.")) from None
    found = []
    for platform in platforms:
        with contextlib.suppress(cl.Error):  # one broken driver must not hide the others
            found += platform.get_devices()
    if not found:
        raise Unavailable(tr("its drivers see no device."))
    return found
