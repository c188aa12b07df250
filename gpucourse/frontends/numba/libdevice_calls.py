"""numba.cuda.libdevice. What C returns through a pointer, numba returns in a tuple."""

from gpucourse.frontends.numba.adapter.typing_rules import libdevice_signature
from gpucourse.frontends.numba.builder import Site
from gpucourse.frontends.numba.math_calls import overloaded
from gpucourse.simt import libdevice
from gpucourse.simt.ir.expressions import Compute, Expression
from gpucourse.simt.ir.types import Scalar, Tuple
from gpucourse.simt.refusals import Refusal


def libdevice_call(name: str, site: Site, *arguments: Expression) -> Expression:
    signature, entry = libdevice_signature(name), libdevice.find(name)
    if signature is None or entry is None:
        raise site.refuse(Refusal.NO_MEMBER, name="libdevice", member=name)
    parameters, results = signature
    operands = overloaded(site, [tuple(map(Scalar, parameters))], arguments)
    kind = Scalar(results[0]) if len(results) == 1 else Tuple(tuple(map(Scalar, results)))
    return Compute(entry.op, name, libdevice.typed(entry.function, results), operands, kind, site.line, entry.flops)
