"""Tell which version of a lesson a copy was made from, and whether the learner has changed it since."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

STAMP = "gpucourse_copy"  # in a copy's metadata
# The fingerprints of each lesson's copies from the releases that wrote no stamp, and whether each was solved.
UNSTAMPED = Path(__file__).with_name("unstamped_copies.json")


class Version(NamedTuple):
    fingerprint: str
    is_solved: bool


def fingerprint_of(cells: Sequence[Mapping[str, Any]]) -> str:
    """Of all that a person can write: running a notebook, and saving it, change nothing."""
    parts = [(cell["cell_type"], "".join(cell["source"]), _own_metadata(cell)) for cell in cells]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def _own_metadata(cell: Mapping[str, Any]) -> list[object]:
    metadata = cell.get("metadata", {})
    return [metadata.get("slideshow", {}).get("slide_type") or "", metadata.get("tags") or []]


@cache
def unstamped_versions() -> dict[str, list[Version]]:
    table = json.loads(UNSTAMPED.read_bytes())
    return {name: [Version(*row) for row in rows.items()] for name, rows in table.items()}


class Copy(NamedTuple):
    """`origins` are the versions that it may have been made from."""

    fingerprint: str
    origins: list[Version]

    @classmethod
    def read(cls, path: Path) -> "Copy | None":
        """None for what is no notebook, or is a link to one elsewhere."""
        try:
            notebook = json.loads(path.read_bytes())
            stamp = notebook["metadata"].get(STAMP)
            origins = [Version(**stamp)] if stamp else unstamped_versions().get(path.name, [])
            return None if path.is_symlink() else cls(fingerprint_of(notebook["cells"]), origins)
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None

    @property
    def untouched_version(self) -> Version | None:
        return next((origin for origin in self.origins if origin.fingerprint == self.fingerprint), None)
