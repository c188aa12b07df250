"""What to do about one of clang's errors, where its own words do not say."""

import difflib
import re
from collections.abc import Callable, Iterable
from typing import Any

from gpucourse.text.language import tr

UNKNOWN_NAME = re.compile(
    r"(?:undeclared identifier|unknown type name|no (?:member|template|type) named|undeclared template) '(\w+)'"
)
HOST_FUNCTION = re.compile(r"(call|reference) to __host__ function")
MIN_SIMILARITY = 0.75
MIN_FUZZY_LENGTH = 4  # any short name is similar to some other


def cure_for(error: Any, known_names: Callable[[], Iterable[str]]) -> str:
    """`known_names` gives those that could have been meant."""
    said = [error.spelling, *(note.spelling for note in error.children)]
    quoted = re.search(r"'(.+?)'", error.spelling)
    if any(map(HOST_FUNCTION.search, said)):
        if quoted is None or "constructor" in error.spelling or "operands" in error.spelling:
            return tr("This needs a constructor or an operator that is host code. Write `__device__` before it.")
        return tr(
            "`{name}` is host code, which a kernel cannot call. Write `__device__` before its definition, or "
            "`__host__ __device__` if the host calls it too.",
            name=quoted[1],
        )
    if quoted and "reference to __host__ variable" in error.spelling:
        return tr(
            "`{name}` is in the host's memory, which a kernel cannot reach. Write `__device__` before its "
            "definition, or pass it as an argument.",
            name=quoted[1],
        )
    if "nesting level" in error.spelling:
        return tr("Split the longest statement into several.")
    if "must be directly called" in error.spelling:
        return tr("Write `()` after the function's name.")
    if "cannot jump from switch statement" in error.spelling:
        return tr("Put the statements of each case in braces.")
    if "arithmetic on a pointer to void" in error.spelling:
        return tr("Cast the pointer to `char*` first.")
    if "cannot be 'extern'" in error.spelling:
        return tr("Leave out either `extern` or the array's size.")
    if "initialization is not supported for __shared__" in error.spelling:
        return tr("Declare it with no values, also for its members. Then let threads set it, and call __syncthreads().")
    if "variable length array" in error.spelling:
        return tr("Give it a constant size. For shared memory, `extern __shared__` takes its size from the launch.")
    unknown = UNKNOWN_NAME.search(error.spelling)
    if unknown is None:
        return ""
    is_an_index = re.search(r"named '\w+' in '(uint3|dim3)'", error.spelling)
    meant = _nearest(unknown[1], "xyz" if is_an_index else known_names())
    return tr("Did you mean `{name}`?", name=meant) if meant else ""


def _nearest(name: str, known: Iterable[str]) -> str | None:
    """Capitals and underscores are what people most often get wrong, so they do not count."""
    by_letters = {_letters(own): own for own in known if own != name}
    if _letters(name) in by_letters:
        return by_letters[_letters(name)]
    if len(name) < MIN_FUZZY_LENGTH:
        return None
    near = difflib.get_close_matches(_letters(name), by_letters, n=1, cutoff=MIN_SIMILARITY)
    return by_letters[near[0]] if near else None


def _letters(name: str) -> str:
    return name.replace("_", "").lower()
