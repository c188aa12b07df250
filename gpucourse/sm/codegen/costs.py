"""How many instructions an operation takes, and in which pipe."""

from gpucourse.simt.ir.operations import Op, Operation
from gpucourse.sm.chip import TENSOR
from gpucourse.sm.constants import constant

# For arithmetic on floats: the constant that says how many instructions it takes, if that is more than one.
FLOAT_INSTRUCTIONS: dict[Op, str | None] = {
    **dict.fromkeys(
        [
            Op.ADD_LIKE,
            Op.MULTIPLY_LIKE,
            Op.FMA_LIKE,
            Op.BITWISE,
            Op.COMPARISON,
            Op.SELECTION,
            Op.CONVERSION,
            Op.FAST_MATH,
        ]
    ),
    **dict.fromkeys([Op.INDEX, Op.ACTIVE_MASK, Op.SHUFFLE, Op.VOTE_LIKE, Op.MMA]),
    **dict.fromkeys([Op.DIVIDE_LIKE, Op.SQRT_LIKE], "float_division_instructions"),
    **dict.fromkeys([Op.POWER, Op.MATH], "math_function_instructions"),
}
EXCHANGES = {Op.SHUFFLE, Op.VOTE_LIKE, Op.ACTIVE_MASK, Op.MMA}


def cost(operation: Operation, last_operand: object) -> tuple[str, int]:
    """The kind of instruction, and how many."""
    op, unit = operation.kind, operation.unit
    count_name = FLOAT_INSTRUCTIONS[op]  # an operation that is missing there is an error, not a guess
    by_constant = isinstance(last_operand, int | str)
    if op is Op.MMA:
        return f"{TENSOR} {operation.name}", 1 if operation.name == "FP64" else 2
    if op in EXCHANGES:
        return "shuffle", 1
    if unit == "int":
        is_shift = isinstance(last_operand, int) and last_operand.bit_count() == 1  # by a power of two
        if op is not Op.DIVIDE_LIKE or is_shift:
            return unit, 1
        return unit, int(constant("constant_division_instructions" if by_constant else "integer_division_instructions"))
    if op in (Op.CONVERSION, Op.FAST_MATH):
        return "fp64" if unit == "fp64" else "special", 1
    if count_name is None or (op is Op.POWER and by_constant):
        return unit, 1
    return unit, int(constant(count_name))
