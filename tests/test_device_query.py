import ctypes
import subprocess
import sys

import pytest
from support import need, tool

from gpucourse import devices
from gpucourse.cli.main import main
from gpucourse.runtime import backend
from gpucourse.runtime.device_query import FoundDevice

# A stand-in with the signatures of cuda.h, so that the calls cross a real C boundary.
DRIVER = r"""
#include <stdio.h>
int cuInit(unsigned flags) { return STATUS; }
int cuDeviceGetCount(int* count) { *count = 2; return 0; }
int cuDeviceGet(int* device, int number) { *device = 10 + number; return 0; }
int cuDeviceGetName(char* name, int room, int device) { snprintf(name, room, "Card %d", device); return 0; }
int cuDeviceGetAttribute(int* value, int which, int device) { *value = which == 16 ? 4 * device : -1; return 0; }
int cuDeviceTotalMem_v2(size_t* bytes, int device) { *bytes = (size_t)device << 30; return 0; }
"""


@pytest.fixture
def install_driver(tmp_path, monkeypatch):
    def install(status):
        (tmp_path / "driver.c").write_text(DRIVER)
        command = [tool("gcc"), f"-DSTATUS={status}", "-shared", "-fPIC", "driver.c", "-o", "driver.so"]
        subprocess.run(command, cwd=tmp_path, check=True)
        monkeypatch.setattr(backend, "load_driver", lambda: ctypes.CDLL(str(tmp_path / "driver.so")))

    return install


def test_cuda_devices_come_from_the_driver(install_driver):
    install_driver(status=0)
    expected = (FoundDevice("CUDA", "Card 10", 40, 10 << 30), FoundDevice("CUDA", "Card 11", 44, 11 << 30))
    assert devices().devices[:2] == expected


@pytest.mark.parametrize(("status", "note"), [(100, "sees no GPU"), (803, "cuInit with error 803")])
def test_a_driver_that_fails_gives_a_note(install_driver, status, note):
    install_driver(status)
    assert note in devices().notes[0]


def test_with_no_device_none_is_invented(monkeypatch, capsys):
    monkeypatch.setattr(backend, "load_driver", lambda: None)
    monkeypatch.setitem(sys.modules, "pyopencl", None)
    assert devices().devices == ()
    assert main(["gpu"]) == 0
    printed = capsys.readouterr().out
    assert all(part in printed for part in ["No device was found", "no NVIDIA driver", "pyopencl", "Kernels run on"])


def test_a_real_opencl_device_is_described():
    found = [device for device in devices().devices if device.api == "OpenCL"]
    if not found:
        need("an OpenCL device")
    assert all(device.name and device.compute_units >= 1 and device.global_memory > 2**20 for device in found)
