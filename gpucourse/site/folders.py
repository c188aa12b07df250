"""Put a site in a folder, replacing only what an earlier build wrote there."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from gpucourse.text.language import tr
from gpucourse.text.saving import require_folder, write_whole

RECORD = ".gpucourse-site"  # a line for each file that was written: its digest and its name


def claim(folder: Path) -> None:
    """It must be new, empty, a bare checkout, or an earlier site."""
    is_used = any(path.name != ".git" for path in folder.iterdir()) if folder.is_dir() else folder.exists()
    if is_used and not (folder / RECORD).is_file():
        raise ValueError(
            tr("{folder} holds work that this command did not write. Name a new or empty folder.", folder=folder)
        )
    folder.mkdir(parents=True, exist_ok=True)
    require_folder(folder / RECORD)


def publish(files: Mapping[str, bytes], folder: Path) -> None:
    claim(folder)
    record = folder / RECORD
    recorded = set(record.read_text(encoding="utf-8", errors="replace").splitlines()) if record.exists() else set()
    names = {line.partition(" ")[2] for line in recorded}
    there = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    ours = {name for name in names & there.keys() if _line(name, there[name].read_bytes()) in recorded}
    if taken := sorted((files.keys() & there.keys()) - ours):
        raise ValueError(
            tr(
                "{file} is not as this command wrote it, and would be lost. Move it away, or name a new folder.",
                file=folder / taken[0],
            )
        )
    lines = {_line(name, content) for name, content in files.items()}
    _record(record, recorded | lines)  # so that the next build can finish one that was interrupted
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_whole(folder / name, content, replace=True)
    for name in ours - files.keys():
        there[name].unlink()
    _record(record, lines)


def _line(name: str, content: bytes) -> str:
    same_on_windows = content.replace(b"\r\n", b"\n")  # git may check the site out with other line ends
    return f"{hashlib.sha256(same_on_windows).hexdigest()} {name}"


def _record(record: Path, lines: set[str]) -> None:
    write_whole(record, "".join(f"{line}\n" for line in sorted(lines)).encode(), replace=True)
