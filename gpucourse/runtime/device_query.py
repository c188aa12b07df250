"""Ask this machine's drivers which devices it has."""

import ctypes
from dataclasses import dataclass

from gpucourse.hardware.opencl import Unavailable, opencl_devices
from gpucourse.runtime import backend
from gpucourse.runtime.backend import Backend
from gpucourse.text.language import tr

# From the CUDA driver's header, cuda.h.
NO_DEVICE = 100
MULTIPROCESSOR_COUNT = 16


@dataclass(frozen=True)
class FoundDevice:
    api: str
    name: str
    compute_units: int
    global_memory: int  # bytes

    def __repr__(self) -> str:
        fields = {"api": self.api, "name": self.name, "units": self.compute_units, "size": self.global_memory / 2**30}
        return tr("{api}: {name}, {units} compute units, {size:.1f} GiB of global memory", **fields)


@dataclass(frozen=True)
class DeviceReport:
    """`notes` say why an API gave no device."""

    devices: tuple[FoundDevice, ...]
    notes: tuple[str, ...]
    backend: Backend

    def __repr__(self) -> str:
        found = [repr(device) for device in self.devices] or [tr("No device was found.")]
        return "\n".join([*found, *self.notes, repr(self.backend)])


def devices() -> DeviceReport:
    """This machine's CUDA and OpenCL devices, and the back end in use. OpenCL needs the `opencl` extra.

    >>> print(str(devices()).splitlines()[-1])  # doctest: +ELLIPSIS
    Kernels run on ...: ...
    """
    found, notes = [], []
    for api, query in [("CUDA", _cuda_devices), ("OpenCL", _described_opencl_devices)]:
        try:
            found += query()
        except Unavailable as reason:
            notes.append(f"{api}: {reason}")
    return DeviceReport(tuple(found), tuple(notes), backend.which_backend())


def _cuda_devices() -> list[FoundDevice]:
    """Straight from the driver: numba's simulator would make one up."""
    driver = backend.load_driver()
    if driver is None:
        raise Unavailable(tr("this machine has no NVIDIA driver."))

    def call(function: str, *arguments: object) -> None:
        if status := getattr(driver, function)(*arguments):
            if status == NO_DEVICE:
                raise Unavailable(tr("the NVIDIA driver sees no GPU."))
            raise Unavailable(
                tr(
                    "the NVIDIA driver answered {function} with error {status}; try nvidia-smi.",
                    function=function,
                    status=status,
                )
            )

    count, device, units, memory = ctypes.c_int(), ctypes.c_int(), ctypes.c_int(), ctypes.c_size_t()
    name = ctypes.create_string_buffer(256)
    call("cuInit", 0)
    call("cuDeviceGetCount", ctypes.byref(count))
    if not count.value:
        raise Unavailable(tr("the NVIDIA driver sees no GPU."))
    found = []
    for number in range(count.value):
        call("cuDeviceGet", ctypes.byref(device), number)
        call("cuDeviceGetName", name, len(name), device)
        call("cuDeviceGetAttribute", ctypes.byref(units), MULTIPROCESSOR_COUNT, device)
        call("cuDeviceTotalMem_v2", ctypes.byref(memory), device)
        found.append(FoundDevice("CUDA", name.value.decode(errors="replace"), units.value, memory.value))
    return found


def _described_opencl_devices() -> list[FoundDevice]:
    return [
        FoundDevice("OpenCL", device.name.strip(), device.max_compute_units, device.global_mem_size)
        for device in opencl_devices()
    ]
