"""Prove, each time that grading starts, that a process which is confined as a hand-in will be is really kept in."""

import os
import socket
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from gpucourse.grading.running.child import Channel
from gpucourse.grading.running.confinement import Method
from gpucourse.grading.running.processes import Conditions, Ended, Process
from gpucourse.text.language import tr


def fault_of(method: Method, private_files: Sequence[Path]) -> str:
    """A sentence on what a hand-in could do, or "" if all that was tried was stopped. It tries only things of our own."""
    if method == "none":
        return tr("This system has no means to confine a process.")
    with (
        TemporaryDirectory() as folder,
        socket.create_server(("127.0.0.1", 0)) as listener,
        Process("probe", Conditions(method)) as probe,
    ):
        (canary := Path(folder, "canary")).touch()
        try:
            probe.send((canary, [file.absolute() for file in private_files], listener.getsockname(), os.getpid()))
            (fault,), _ = probe.receive()
        except Ended as ended:
            return str(ended)
    return str(fault)


def serve(channel: Channel) -> None:
    canary, private_files, address, grader = channel.receive()
    try:
        channel.confine()
        Path("own").write_bytes(Path(__file__).read_bytes() + Path(os.__file__).read_bytes())
    except OSError as error:
        channel.send(tr("A process could not be confined here ({error}).", error=error))
        return
    attempts: list[tuple[Callable[[], object], str]] = [
        (partial(_open, file), tr("A hand-in could read {file}.", file=file)) for file in [canary, *private_files]
    ]
    outside = tr("A hand-in could change files outside its own folder.")
    attempts += [
        (partial(canary.write_text, "changed"), outside),
        (partial(canary.chmod, 0o666), outside),
        (canary.with_name("new").mkdir, outside),
        (canary.unlink, outside),
        (partial(socket.create_connection, address, 1), tr("A hand-in could use the network.")),
        (partial(os.kill, grader, 0), tr("A hand-in could stop other programs.")),  # signal 0 only asks
    ]
    channel.send(next((fault for attempt, fault in attempts if _succeeds(attempt)), ""))


def _open(file: Path) -> None:
    file.open("rb").close()


def _succeeds(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except OSError:
        return False
    return True
