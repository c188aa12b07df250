"""Import numba.cuda once the back end has been chosen, and with no GPU put the engine behind its plain launches."""

from contextlib import suppress
from functools import cache
from types import ModuleType

from gpucourse.frontends.numba.adapter import mode, simulator
from gpucourse.runtime import plain_launches
from gpucourse.runtime.backend import ImportedTooEarly, which_backend


@cache
def load_cuda() -> ModuleType:
    backend = which_backend().name
    cuda = mode.import_cuda()
    if backend != "gpu":
        simulator.adapt(cuda)
        plain_launches.install(cuda, engine_only=backend == "warp")
    return cuda


def choose_if_in_time() -> None:
    """Choose the back end unless it is too late. The warp engine itself works with either."""
    with suppress(ImportedTooEarly):
        load_cuda()
