"""What libclang does not tell about an expression: whether it is an lvalue, and whether it has side effects."""

from gpucourse.frontends.cpp.c_types import CType
from gpucourse.frontends.cpp.syntax import FUNCTIONS, Node

CASTS = {"CSTYLE_CAST_EXPR", *(f"CXX_{kind}_CAST_EXPR" for kind in ("STATIC", "REINTERPRET", "CONST", "FUNCTIONAL"))}
OBJECTS = {"VAR_DECL", "PARM_DECL", "FIELD_DECL", "UNEXPOSED_DECL"}  # the last is a name in a structured binding


def unparenthesized(node: Node) -> Node:
    return unparenthesized(node.operands[0]) if node.kind == "PAREN_EXPR" else node


def is_lvalue(node: Node) -> bool:
    """Where clang reads an lvalue, it wraps it in a conversion whose type is not const."""
    match node.kind:
        case "DECL_REF_EXPR" | "MEMBER_REF_EXPR":
            return node.referenced is not None and node.referenced.kind in OBJECTS
        case "ARRAY_SUBSCRIPT_EXPR" | "COMPOUND_ASSIGNMENT_OPERATOR":
            return True
        case "UNARY_OPERATOR":
            return node.operator in ("*", "++", "--")
        case "BINARY_OPERATOR":
            return node.operator == "=" or (node.operator == "," and is_lvalue(node.operands[1]))
        case "CONDITIONAL_OPERATOR":
            return all(map(is_lvalue, node.operands[1:]))
        case "PAREN_EXPR":
            return is_lvalue(node.operands[0])
        case "UNEXPOSED_EXPR":
            is_const = len(node.operands) == 1 and node.type.is_const
            return is_const and is_lvalue(node.operands[0])
        case "CALL_EXPR":
            function = node.referenced
            return bool(function and function.kind in FUNCTIONS and CType.of(function.cursor.result_type).is_reference)
    return node.kind in CASTS and not node.type.is_void and bool(node.operands) and is_lvalue(node.operands[-1])


def modifies_an_lvalue(node: Node) -> bool:
    if node.kind == "UNARY_OPERATOR":
        return node.operator.endswith(("++", "--"))
    return node.kind == "COMPOUND_ASSIGNMENT_OPERATOR" or (node.kind == "BINARY_OPERATOR" and node.operator == "=")


def may_have_effects(node: Node) -> bool:
    return any(part.kind == "CALL_EXPR" or modifies_an_lvalue(part) for part in node.walk())


def is_modified(variable: Node) -> bool:
    """Whether its function assigns to it by name."""
    changes = filter(modifies_an_lvalue, Node(variable.cursor.semantic_parent).walk())
    targets = [change.operands[0].bare.referenced for change in changes]
    return any(target and target.key == variable.key for target in targets)
