"""Write a file whole or not at all."""

import secrets
from pathlib import Path

from gpucourse.text.language import tr


def write_whole(path: Path, content: bytes, replace: bool = False) -> None:
    """The content goes to a hidden file beside it, which takes the name only when it is complete."""
    if not replace and (path.exists() or path.is_symlink()):
        raise FileExistsError(
            tr("{path} exists, and is never written over. Choose another name, or move it away.", path=path)
        )
    unfinished = _beside(path)
    try:
        unfinished.write_bytes(content)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def require_folder(path: Path) -> None:
    """Raise now what writing it would raise later. (On Windows, tempfile retries for ever in a read-only folder.)"""
    try:
        (probe := _beside(path)).touch()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    probe.unlink()


def _beside(path: Path) -> Path:
    return path.with_name(f".gpucourse-{secrets.token_hex(4)}.part")
