"""Find the text of a function, also where a cell magic such as %%time has hidden it from `inspect`."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType


def lines_of(code: CodeType) -> tuple[list[str], int]:
    """As `inspect.getsourcelines`."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell and code.co_filename.startswith(("<timed", "<magic-")):
        for cell in reversed(shell.history_manager.input_hist_raw):
            body = shell.transform_cell(cell.lstrip().partition("\n")[2])
            with suppress(SyntaxError, ValueError):
                if cell.lstrip().startswith("%%") and code in code_within(compile(body, code.co_filename, "exec")):
                    from_definition = body.splitlines(keepends=True)[code.co_firstlineno - 1 :]
                    return inspect.getblock(from_definition), code.co_firstlineno
    return inspect.getsourcelines(code)


def code_within(code: CodeType) -> Iterator[CodeType]:
    """Itself, and that of each function that it defines."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_within(constant)
