"""Which files beside a notebook it needs: those that it opens or imports as it runs."""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def files_read_in(folder: Path) -> Iterator[set[Path]]:
    """The set is filled in at the end."""
    found: set[Path] = set()
    opened: list[str] = []
    is_listening, earlier = True, set(sys.modules)

    def listen(event: str, arguments: tuple[Any, ...]) -> None:
        if is_listening and event == "open" and isinstance(arguments[0], str | bytes | os.PathLike):
            opened.append(os.fsdecode(arguments[0]))

    sys.addaudithook(listen)  # it cannot be taken away again
    try:
        yield found
    finally:
        is_listening = False
    imported = [_file_of(sys.modules[name]) for name in set(sys.modules) - earlier]
    installed = [Path(sys.prefix), Path(__file__).parents[2]]
    for name in {*opened, *imported}:
        file = Path(os.path.normpath(folder / name))
        is_near = file.is_relative_to(folder) or not Path(name).is_absolute()  # such as ../data/x.npy
        is_own = is_near and not any(map(file.is_relative_to, installed))
        if is_own and file.suffix != ".pyc" and file.is_file():
            found.add(file)


@contextmanager
def not_yet_imported(files: Collection[Path]) -> Iterator[None]:
    """So that a second run is seen to import them too."""
    modules = {name: module for name, module in list(sys.modules.items()) if Path(_file_of(module)) in files}
    for name in modules:
        del sys.modules[name]
    try:
        yield
    finally:
        sys.modules.update(modules)


def _file_of(module: object) -> str:
    return str(getattr(module, "__dict__", {}).get("__file__") or "")
