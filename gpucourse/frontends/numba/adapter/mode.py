"""numba.cuda is either the simulator or the real thing, and that is fixed when it is first imported."""

import os
import sys
from importlib import import_module
from types import ModuleType

SIMULATOR_SWITCH = "NUMBA_ENABLE_CUDASIM"


def is_simulating() -> bool | None:
    """None while numba.cuda has not been imported."""
    return bool(sys.modules["numba.core.config"].ENABLE_CUDASIM) if "numba.cuda" in sys.modules else None


def switch(simulate: bool) -> None:
    os.environ[SIMULATOR_SWITCH] = str(int(simulate))
    if not simulate:
        # Lesson launches are small and copy their arrays on purpose; numba would warn at each one.
        os.environ.setdefault("NUMBA_CUDA_LOW_OCCUPANCY_WARNINGS", "0")
        os.environ.setdefault("NUMBA_CUDA_WARN_ON_IMPLICIT_COPY", "0")
    if "numba" in sys.modules:
        sys.modules["numba.core.config"].reload_config()


def import_cuda() -> ModuleType:
    return import_module("numba.cuda")


def seed_generators_in_compiled_code() -> None:
    """For the simulator's sake, numba seeds random generators in slow Python. The engine has no such need."""
    config = import_module("numba.core.config")
    vars(config)["ENABLE_CUDASIM"] = 0
    try:
        import_module("numba.cuda.random")
    finally:
        vars(config)["ENABLE_CUDASIM"] = 1
