"""numba.cuda is either the simulator or the real thing, and that is fixed when it is first imported."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import module_from_spec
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
    with _simulator_off():
        import_module("numba.cuda.random")


def seed_simulated_generators_in_compiled_code() -> None:
    """The simulator must draw numbers in Python. But seeding there warns at length, so a compiled copy does that."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*'nopython=False' was supplied")  # by numba itself
        simulated = import_module("numba.cuda.random")
    spec = simulated.__spec__
    assert spec is not None and spec.loader is not None
    compiled = module_from_spec(spec)
    with _simulator_off():
        spec.loader.exec_module(compiled)
    vars(simulated)["init_xoroshiro128p_states_cpu"] = compiled.init_xoroshiro128p_states_cpu


@contextmanager
def _simulator_off() -> Iterator[None]:
    config = import_module("numba.core.config")
    vars(config)["ENABLE_CUDASIM"] = 0
    try:
        yield
    finally:
        vars(config)["ENABLE_CUDASIM"] = 1
