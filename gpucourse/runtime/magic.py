"""`%%cpp`: a notebook cell of CUDA C++."""

from typing import Any

from gpucourse.text.language import tr


def register(shell: Any) -> None:
    def cpp(line: str, cell: str) -> None:
        """Define each __global__ function of this cell as a kernel, under its own name."""
        if line.strip():
            raise ValueError(tr("%%cpp stands alone on its line. Begin the C++ on the next one."))
        define_kernels(cell, shell.user_ns)

    shell.register_magic_function(cpp, "cell")


def define_kernels(cell: str, names: dict[str, Any]) -> None:
    """Each under its own name. A template stays one until `cpp(name, "name<...>")` gives it its arguments."""
    from gpucourse.frontends.cpp.kernels import kernels_in  # only now, since it loads libclang
    from gpucourse.frontends.cpp.parsing import CppSource
    from gpucourse.runtime.cpp_kernels import LaunchableKernel

    source = CppSource(cell, first_line=2)
    kernels = {name.rpartition("::")[2]: LaunchableKernel(source, name, {}) for name in kernels_in(source)}
    for kernel in kernels.values():
        kernel.require_no_errors()
    names.update(kernels)
