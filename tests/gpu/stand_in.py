"""Look into the stand-in driver, from a process that has loaded it."""

import ctypes
import json
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpucourse import which_backend

Work = ctypes.CFUNCTYPE(ctypes.c_int)


class LoggedLaunch(NamedTuple):
    name: str
    grid: list[int]
    block: list[int]
    shared: int
    parameters: list[str]
    is_cooperative: bool

    def value(self, index, dtype):
        """A parameter, which must have just the size that the compiler gave it."""
        [value] = np.frombuffer(bytes.fromhex(self.parameters[index]), dtype)
        return value

    def pointer(self, index):
        return int(self.value(index, np.uintp))

    def array(self, index, dtype, count):
        return memory_at(self.pointer(index), dtype, count)


def memory_at(address, dtype, count):
    return np.frombuffer((ctypes.c_char * (count * np.dtype(dtype).itemsize)).from_address(int(address)), dtype)


class StandIn:
    def __init__(self):
        assert which_backend().name == "gpu", which_backend()
        self._library = ctypes.CDLL("libcuda.so.1")
        self._log = Path(os.environ["STAND_IN_LOG"])
        self._log.write_text("")

    @property
    def launches(self):
        return [LoggedLaunch(**json.loads(line)) for line in self._log.read_text().splitlines()]

    @property
    def allocations(self):
        return ctypes.c_int.in_dll(self._library, "stand_in_allocations").value

    def on_launch(self, work):
        """`work(launch)` does by hand what the kernel would have done. It may return the driver's error code."""
        self._work = Work(lambda: work(self.launches[-1]) or 0) if work else Work()
        ctypes.c_void_p.in_dll(self._library, "stand_in_work").value = ctypes.cast(self._work, ctypes.c_void_p).value

    def variable(self, name, dtype):
        """A __device__ or __constant__ variable of the kernel that is being launched."""
        address, size = ctypes.c_void_p(), ctypes.c_size_t()
        module = ctypes.c_void_p.in_dll(self._library, "stand_in_module")
        assert not self._library.cuModuleGetGlobal(ctypes.byref(address), ctypes.byref(size), module, name.encode())
        return memory_at(address.value, dtype, size.value // np.dtype(dtype).itemsize)
