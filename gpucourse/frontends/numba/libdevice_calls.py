"""numba.cuda.libdevice. What C returns through a pointer, numba returns in a tuple."""

from gpucourse.frontends.numba.adapter.typing_rules import libdevice_signature
from gpucourse.frontends.numba.builder import Site
from gpucourse.frontends.numba.conversions import overloaded
from gpucourse.simt import libdevice
from gpucourse.simt.ir.expressions import Expression
from gpucourse.simt.ir.opcodes import Opcode
from gpucourse.simt.ir.types import Scalar, Tuple
from gpucourse.simt.refusals import Refusal
from gpucourse.simt.semantics.libraries import library_call


def libdevice_call(name: str, site: Site, *arguments: Expression) -> Expression:
    signature = libdevice_signature(name)
    if signature is None or libdevice.find(name) is None:
        raise site.refuse(Refusal.NO_MEMBER, name="libdevice", member=name)
    parameters, results = signature
    operands = overloaded(site, [tuple(map(Scalar, parameters))], arguments)
    kind = Scalar(results[0]) if len(results) == 1 else Tuple(tuple(map(Scalar, results)))
    return library_call(Opcode.CALL_LIBDEVICE, name, operands, kind, site.line)
