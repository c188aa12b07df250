"""Choose where plain launches run: on a GPU that works, else on numba's simulator."""

import ctypes
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cache

from gpucourse.frontends.numba.adapter import mode
from gpucourse.frontends.numba.adapter.mode import SIMULATOR_SWITCH
from gpucourse.text.extras import INSTALL_COMPILER
from gpucourse.text.language import tr
from gpucourse.text.spelling import choose

PROBE_SECONDS = 60
PROBE = """
import numpy as np
from numba import cuda

@cuda.jit
def mark(out):
    out[0] = 7

out = np.zeros(1, np.int32)
mark[1, 1](out)
assert out[0] == 7, "a test kernel ran but gave a wrong result"
name = cuda.get_current_device().name
print(name.decode() if isinstance(name, bytes) else name)
"""


class ImportedTooEarly(RuntimeError):
    """numba.cuda fixed its mode before we could choose one."""


@dataclass(frozen=True)
class Backend:
    """Where `kernel[grid, block](...)` runs, and why."""

    name: str
    reason: str

    def __repr__(self) -> str:
        return {
            "gpu": tr("Kernels run on the GPU: {reason}.", reason=self.reason),
            "simulator": tr("Kernels run on numba's simulator: {reason}.", reason=self.reason),
            "warp": tr("Kernels run on the warp engine: {reason}.", reason=self.reason),
        }[self.name]


@cache
def which_backend() -> Backend:
    """Say where plain launches run. The first call makes the choice, following GPUCOURSE_BACKEND.

    >>> which_backend()  # doctest: +ELLIPSIS
    Kernels run on ...: ...
    """
    wish = os.environ.get("GPUCOURSE_BACKEND", "").strip() or "auto"
    wish = choose(wish, ["auto", "gpu", "simulator", "warp"], "GPUCOURSE_BACKEND")
    backend = _decide(wish)
    _switch_numba(simulate=backend.name != "gpu")
    return backend


def _decide(wish: str) -> Backend:
    if wish in ("simulator", "warp"):
        return Backend(wish, tr("{variable} asks for it", variable="GPUCOURSE_BACKEND"))
    if wish == "auto" and os.environ.get(SIMULATOR_SWITCH) == "1":
        return Backend("simulator", tr("{variable} asks for it", variable=SIMULATOR_SWITCH))
    has_driver = load_driver() is not None
    found = _try_a_launch() if has_driver else Backend("simulator", tr("this machine has no NVIDIA driver"))
    if found.name != "gpu" and wish == "gpu":
        raise RuntimeError(
            tr("GPUCOURSE_BACKEND is gpu, but {reason}. Unset it to use the simulator.", reason=found.reason)
        )
    if found.name != "gpu" and has_driver:
        print(f"gpucourse: {found!r}", file=sys.stderr)  # whoever has a driver expects their GPU to be used
    return found


def load_driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None


def _try_a_launch() -> Backend:
    """A driver that loads may still reject every kernel, or crash: so launch one, in a child process."""
    try:
        child = subprocess.run(
            [sys.executable, "-c", PROBE],
            env=os.environ | {SIMULATOR_SWITCH: "0", "PYTHONWARNINGS": "ignore"},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PROBE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return Backend(
            "simulator",
            tr("the NVIDIA driver did not finish a test kernel in {seconds} s", seconds=PROBE_SECONDS),
        )
    if child.returncode == 0:
        return Backend("gpu", tr("a test kernel ran on {device}", device=child.stdout.strip()))
    return Backend("simulator", why_no_launch(child.stderr, child.returncode))


def why_no_launch(complaint: str, status: int) -> str:
    lines = [line for line in complaint.splitlines() if line.strip() and not line.startswith((" ", "Traceback"))]
    cause = " ".join(lines[-3:]) or tr("exit status {status}", status=status)
    if re.search(r"nvvm|libdevice|nvrtc|cudart|nvjitlink|DynamicLibNotFound", cause, re.IGNORECASE):
        return tr(
            "there is an NVIDIA driver, but no CUDA toolkit to compile kernels. {cure} ({cause})",
            cure=tr(INSTALL_COMPILER),
            cause=cause,
        )
    if re.search(r"PTX_VERSION|INSUFFICIENT_DRIVER|Unsupported \.version", cause):
        return tr(
            "the NVIDIA driver is older than the CUDA toolkit. CUDA 13 needs driver 580 or later ({cause})", cause=cause
        )
    return tr("the NVIDIA driver could not launch a test kernel ({cause})", cause=cause)


def _switch_numba(simulate: bool) -> None:
    if mode.is_simulating() is None:
        mode.switch(simulate)
    elif mode.is_simulating() != simulate:
        raise ImportedTooEarly(
            tr(
                "numba.cuda was imported before gpucourse could set it up for the {place}. Replace `from numba "
                "import cuda` with `from gpucourse import cuda`, then restart Python (in JupyterLab: Kernel > "
                "Restart Kernel).",
                place=tr("simulator") if simulate else "GPU",
            )
        )
