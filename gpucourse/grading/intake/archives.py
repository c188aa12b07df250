"""Unpack a zip. No name in it is ever used as a path."""

import zipfile
from itertools import count
from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_bytes

from gpucourse.grading.notebook_files import Unreadable, is_hidden, require_small
from gpucourse.text.language import tr

MAX_FILES, MAX_GIGABYTES = 20_000, 4
MAX_INNER_MEGABYTES = 500  # of a zip in a zip, so that one student cannot use up the whole limit
IS_UTF8 = 0x800
NAME_ENCODINGS = ["utf_8", "gb18030", "cp437"]  # what Windows' zip folders write


class File(NamedTuple):
    """`name` is for people, and goes through a zip as through a folder. With no `path`, `trouble` says why."""

    name: str
    path: Path | None = None
    trouble: str = ""


def is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


class ZipUnpacker:
    def __init__(self, scratch: Path) -> None:
        self._scratch, self._serials = scratch, count()
        self._room = MAX_GIGABYTES * 10**9

    def unpack(self, path: Path, name: str) -> list[File]:
        try:
            archive = zipfile.ZipFile(path)
        except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
            raise Unreadable(tr("The file is not a whole zip: it may have been cut short. Fetch it again.")) from None
        with archive:
            members = [
                (_name_of(entry), entry) for entry in archive.infolist() if entry.orig_filename[-1:] not in "/\\"
            ]
            members = [(inside, entry) for inside, entry in members if inside and not is_hidden(inside)]
            if len(members) > MAX_FILES:
                raise Unreadable(tr("The zip has over {most:,} files. Zip only the notebooks.", most=MAX_FILES))
            size = sum(entry.file_size for _, entry in members)
            if path.is_relative_to(self._scratch) and size > MAX_INNER_MEGABYTES * 10**6:
                raise Unreadable(tr("The zip holds over {most} MB. Zip only the notebooks.", most=MAX_INNER_MEGABYTES))
            return [self._file(archive, entry, f"{name}/{inside}") for inside, entry in members]

    def _file(self, archive: zipfile.ZipFile, entry: zipfile.ZipInfo, name: str) -> File:
        try:
            require_small(entry.file_size)
        except Unreadable as error:
            return File(name, None, str(error))
        self._room -= entry.file_size
        if self._room < 0:
            raise ValueError(tr("Over {most} GB has been unpacked. Grade the class in parts.", most=MAX_GIGABYTES))
        try:
            with archive.open(entry) as file:
                content = file.read(entry.file_size + 1)  # in case the size is not true
        except Exception:  # each way of compressing has errors of its own
            return File(name, None, tr("The file is damaged in its zip, or has a password. Ask for it again."))
        target = self._scratch / str(next(self._serials))
        target.write_bytes(content)
        return File(name, target)


def _name_of(entry: zipfile.ZipInfo) -> str:
    name = entry.filename
    if not entry.flag_bits & IS_UTF8 and not name.isascii():
        name = str(from_bytes(entry.orig_filename.encode("cp437"), cp_isolation=NAME_ENCODINGS, threshold=1).best())
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", ".."))
