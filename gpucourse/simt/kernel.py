"""What the engine, the model and the pictures need of a kernel, whatever its language. Each front end supplies one."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from gpucourse.hardware import GPU
from gpucourse.hardware.capabilities import Capability
from gpucourse.simt.arguments import Arguments
from gpucourse.simt.ir.allocations import Placement
from gpucourse.simt.ir.types import Type
from gpucourse.simt.program import Program


class Compiled(NamedTuple):
    """What NVIDIA's compiler made of a kernel."""

    ptx: str
    assembler_log: str
    version: str


@runtime_checkable
class Kernel(Protocol):
    @property
    def name(self) -> str:
        """With any template arguments."""

    @property
    def parameter_names(self) -> list[str]: ...

    @property
    def options(self) -> Mapping[str, Any]:
        """Under the names that @cuda.jit has for them, such as `fastmath`. With `debug`, a failed assertion raises."""

    def prepare(self, values: tuple[object, ...], gpu: GPU) -> tuple[Program, Arguments]:
        """Check a launch's arguments, and compile for them."""

    def compile_for_gpu(
        self, types: Sequence[Type], arrays: Sequence[Placement], capability: Capability, max_registers: int | None
    ) -> Compiled:
        """With NVIDIA's compiler, for arguments like these. `max_registers` overrides the kernel's own."""
