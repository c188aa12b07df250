"""Recognize numba.cuda and its members by identity, so that any spelling of the import works."""

import sys
from types import ModuleType
from typing import Any

from gpucourse.frontends.numba.adapter.simulator import KernelName


def cuda_path(value: Any) -> str | None:
    """Such as "atomic.add". It is empty for numba.cuda itself, and None for anything foreign."""
    cuda = sys.modules.get("numba.cuda")
    if cuda is None or value is None or isinstance(value, str):
        return None
    if value is cuda:
        return ""
    if isinstance(value, KernelName):
        return value.cuda_path
    if isinstance(value, ModuleType):
        if value.__name__ == "numba.cuda.libdevice":
            return "libdevice"
        if value.__name__ != "numba.cuda.cg":
            return None
    elif getattr(value, "__module__", "") == "numba.cuda.libdevice":
        return f"libdevice.{value.__name__}"
    for name, member in vars(cuda).items():
        if member is value:
            return name
    for group in ("shared", "local", "const", "atomic", "fp16", "cg"):
        for name, member in getattr(getattr(cuda, group, None), "__dict__", {}).items():
            if getattr(member, "__func__", member) is value:
                return f"{group}.{name}"
    return None
