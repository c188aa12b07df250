"""Compile a C++ kernel with NVIDIA's NVRTC. It needs the `compiler` extra, but no GPU."""

import re
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from gpucourse.frontends.cpp import prelude
from gpucourse.frontends.cpp.device_code import device_code
from gpucourse.frontends.cpp.parsing import TranslationUnit
from gpucourse.frontends.cpp.refusals import CppRefusal
from gpucourse.hardware.capabilities import Capability
from gpucourse.simt.refusals import Refusal
from gpucourse.text.extras import INSTALL_COMPILER
from gpucourse.text.language import tr

PREAMBLE = "gpucourse.h"
FIRST_WITH_A_CACHE = (12, 9)
MAX_COMPLAINT_LENGTH = 1500
# The engine asks for no #include, so a kernel gets each of these if it uses a word that fits.
ON_DEMAND = {
    r"_*half2?|__\w+2half\w*": "#include <cuda_fp16.h>",
    r"\w*bfloat16\w*": "#include <cuda_bf16.h>\ntypedef __nv_bfloat16 __hip_bfloat16, hip_bfloat16, __mt_bfloat16;",
    r"cooperative_groups": "#include <cooperative_groups.h>",
    r"plus|less|greater|bit_(and|or|xor)": "#include <cooperative_groups/reduce.h>",
    r"(in|ex)clusive_scan": "#include <cooperative_groups/scan.h>",
    r"wmma": "#include <mma.h>",
    r"std": "".join(f"#include <cuda/std/{name}>\n" for name in ("algorithm", "cmath", "limits", "type_traits"))
    + "namespace std { using namespace ::cuda::std; }",
}


class Binary(NamedTuple):
    """`lowered` has the names in the cubin of the kernel and of the variables that were asked for."""

    cubin: bytes
    ptx: str
    log: str
    version: str
    lowered: dict[str, bytes]


def nvidia(module: str) -> Any:
    try:
        return import_module(f"cuda.{module}")
    except ImportError:
        raise ImportError(tr("This needs NVIDIA's compiler. {cure}", cure=tr(INSTALL_COMPILER))) from None


def compile_cpp(
    unit: TranslationUnit,
    name: str,
    capability: Capability,
    variables: Sequence[str] = (),
    max_registers: int | None = None,
) -> Binary:
    nvrtc, finder = nvidia("bindings.nvrtc"), nvidia("pathfinder")
    code = device_code(unit, [name, *variables])
    headers = {PREAMBLE: _preamble(code.words).encode(), **code.headers}
    folders = filter(None, map(finder.find_nvidia_header_directory, ("cudart", "cccl")))
    options = [f"-arch=sm_{capability[0]}{capability[1]}", "-std=c++17", "-default-device", "-w", "-Xptxas=-v"]
    options += [f"--pre-include={PREAMBLE}", *(f"-I{folder}" for folder in folders)]
    options += [f"-D{define}" for define in unit.source.defines]
    if max_registers is not None:
        options.append(f"-maxrregcount={max_registers}")
    version = nvrtc.nvrtcVersion()[1:]
    if version >= FIRST_WITH_A_CACHE:  # a result from the cache comes without the assembler's log
        options.append("--no-cache")
    file = Path(unit.source.file).name.encode()
    names = [own.encode() for own in headers]
    _, program = nvrtc.nvrtcCreateProgram(code.text, file, len(headers), list(headers.values()), names)

    def fetch(part: str) -> bytes:
        content = bytearray(getattr(nvrtc, f"nvrtcGet{part}Size")(program)[1])
        getattr(nvrtc, f"nvrtcGet{part}")(program, content)
        return bytes(content)

    def text(part: str) -> str:
        return fetch(part).rstrip(b"\0").decode(errors="replace")

    try:
        addresses = {own: f"&{own}".encode() for own in (name, *variables)}
        for address in addresses.values():
            nvrtc.nvrtcAddNameExpression(program, address)
        [failure] = nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        if failure and (missing := re.search(r'cannot open source file "(crt/.+)"', text("ProgramLog"))):
            raise CppRefusal.NO_TOOLKIT_HEADER(header=missing[1], major=version[0])
        if failure:
            raise Refusal.COMPILER_REFUSED(name=name, message=text("ProgramLog")[:MAX_COMPLAINT_LENGTH] or failure.name)
        lowered = {own: nvrtc.nvrtcGetLoweredName(program, address)[1] for own, address in addresses.items()}
        return Binary(fetch("CUBIN"), text("PTX"), text("ProgramLog"), "{}.{}".format(*version), lowered)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _preamble(words: set[str]) -> str:
    """The constants, such as FLT_MAX, and HIP's spellings are the prelude's own."""
    wanted = [text for pattern, text in ON_DEMAND.items() if any(re.fullmatch(pattern, word) for word in words)]
    macros = re.finditer(
        r"^#define (?!__|assert)(?P<name>\w+).*", prelude.header("core") + prelude.header("vendors"), re.M
    )
    guarded = [f"#ifndef {macro['name']}\n{macro.group()}\n#endif" for macro in macros]
    return "\n".join([prelude.header("nvrtc"), *wanted, *guarded, ""])
