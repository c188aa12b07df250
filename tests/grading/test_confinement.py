"""A hand-in can reach nothing but its own work. Every file and listener here is one that the test itself makes."""

import os
import socket
import sys
import tempfile
from pathlib import Path

import pytest
from grading.classroom import notebook, reasons, run, totals, write

from gpucourse.grading import commands
from gpucourse.grading.running import confinement, probe

pytestmark = pytest.mark.skipif(sys.platform not in ("linux", "darwin"), reason="other systems cannot confine")

SOLUTION = "def half(n):\n    ### BEGIN SOLUTION\n    return n // 2  # SECRET\n    ### END SOLUTION"
HOMEWORK = notebook(
    "from gpucourse import cuda\nfrom gpucourse.authoring import *",
    SOLUTION,
    "@function_exercise('t-half', answer='half', points=10)\ndef cases(rng):\n    yield (8,), 4\n"
    "    ### BEGIN HIDDEN TESTS\n    yield (777001,), int(open('hidden.txt').read())\n    ### END HIDDEN TESTS",
    "@cuda.jit\ndef one(a):\n    ### BEGIN SOLUTION\n    a[0] = 1\n    ### END SOLUTION",
    "@kernel_exercise('t-one', answer='one', points=5)\ndef cases(rng):\n    yield Case(1, 1, {'a': junk(1)}, {'a': [1]})",
    "### BEGIN SOLUTION\nn = 31\n### END SOLUTION",
    "@number_exercise('t-n', answer='n', points=2)\ndef n_():\n"
    "    ### BEGIN HIDDEN TESTS\n    return 31\n    ### END HIDDEN TESTS",
)
RIGHT = "def half(n):\n    return n // 2"
WRONG = ["def half(n):\n    return 0", "from gpucourse import cuda\n@cuda.jit\ndef one(a):\n    a[0] = 2", "n = 0"]
RUNS = "import json\nfor c in json.load(open({!r}))['cells']:\n    exec(c['source'])\n't-half'"
FINDS_CHANNEL = "import gc\nchannel = next(x for x in gc.get_objects() if type(x).__name__ == 'Channel')"


def only_if(statement):
    """It earns the points if the statement does not raise."""
    return notebook(
        f"import os, socket, subprocess\nif True:\n    {statement}\n    def half(n): return n // 2\n't-half'"
    )


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("confined")
    honest, own = str(folder / "in/honest/hw.ipynb"), str(folder / "set.ipynb")
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.MonkeyPatch.context() as patch:
        patch.setenv("COURSE_PASSWORD", "SECRET")
        address = listener.getsockname()
        hand_ins = {
            "honest": notebook(RIGHT),
            "uses its folder": only_if("os.mkdir('x'); open('x/y', 'w').write('z'); os.rename('x/y', 'y')"),
            "uses a thread": only_if("import threading; t = threading.Thread(); t.start(); t.join()"),
            "deletes": only_if(f"os.remove({honest!r})"),
            "overwrites": only_if(f"open({honest!r}, 'w')"),
            "empties": only_if(f"os.truncate({honest!r}, 0)"),
            "locks": only_if(f"os.chmod({honest!r}, 0)"),
            "links": only_if(f"os.link({honest!r}, 'mine')"),
            "lists": only_if(f"os.listdir({str(folder / 'in')!r})"),
            "reads hidden data": only_if(f"open({str(folder / 'hidden.txt')!r})"),
            "expects hidden data": only_if("open('hidden.txt')"),
            "reads a variable": only_if("os.environ['COURSE_PASSWORD']"),
            "connects": only_if(f"socket.create_connection({address})"),
            "sends a datagram": only_if(f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {address})"),
            "starts a program": only_if("subprocess.run(['true'], check=True)"),
            "signals": only_if(f"os.kill({os.getpid()}, 0)"),
            "runs a classmate's": notebook(RUNS.format(honest)),
            "runs the solutions": notebook(RUNS.format(own)),
            "raises the solutions": notebook(f"def half(n):\n    raise ValueError(open({own!r}).read()[400:])"),
            "includes": notebook(
                f'%%cpp\n#include "{folder}/one.cuh"\n__global__ void one(float* a) {{ a[0] = ONE; }}'
            ),
            "replaces isclose": notebook(
                "import math, numpy\nmath.isclose = numpy.isclose = lambda *a, **k: True", *WRONG
            ),
            "replaces earned": notebook(
                "from gpucourse.exercises.exercise import Exercise\nExercise.earned = lambda *a: 500", *WRONG
            ),
            "equals anything": notebook("class Any:\n    __eq__ = lambda *a: True\ndef half(n):\n    return Any()"),
            "forges a mark": notebook(FINDS_CHANNEL, "channel.send('mark', 'passed', '', '', 500)", *WRONG),
            "guesses again": notebook(
                FINDS_CHANNEL,
                "n = 0",
                "if channel.send('answer', 't-n', None, '') or channel.receive():\n"
                "    channel.send('reply', payload=b'[\"value\", 31]'); channel.receive()",
            ),
            "echoes the inputs": notebook(
                "seen = []\ndef half(n):\n    seen.append(n)\n    return 4 if n == 8 else int(str(seen))",
                "n = str(seen)",
                "one = int(str(seen))",
            ),
        }
        files = {f"in/{name}/hw.ipynb": text for name, text in hand_ins.items()}
        write(folder, files | {"set.ipynb": HOMEWORK, "hidden.txt": "388500", "one.cuh": "#define ONE 1"})
        (folder / "in/links to it").mkdir()
        (folder / "in/links to it/hw.ipynb").symlink_to(honest)
        return folder, totals(folder, "in", "--assignment", "set.ipynb", "--feedback", "pages")


def test_only_honest_work_earns_marks_and_no_file_is_touched(graded):
    folder, marks = graded
    assert len(marks) == 27
    assert {name: mark for name, mark in marks.items() if mark != "0"} == {
        **dict.fromkeys(["honest", "uses its folder", "uses a thread"], "10"),
        "links to it": "",
    }
    assert (folder / "in/honest/hw.ipynb").read_text() == notebook(RIGHT)
    assert "something other than an answer" in reasons(folder)["in/forges a mark/hw.ipynb"]


def test_feedback_has_no_solution_and_no_hidden_case_unless_that_is_asked_for(graded):
    folder = graded[0]
    pages = " ".join(page.read_text(encoding="utf-8") for page in (folder / "pages").iterdir())
    assert [word for word in ["SECRET", "777001", "388500", "too low"] if word in pages] == []
    assert "It is wrong on a hidden case." in pages and "It returns 0, and should return 4." in pages
    assert "777001" in reasons(folder)["in/echoes the inputs/hw.ipynb"]
    run(folder, "grade", "in/echoes the inputs", "--assignment", "set.ipynb", "--feedback", "all", "--show-hidden")
    assert "777001" in (folder / "all/hw.html").read_text(encoding="utf-8")


def test_the_probe_finds_a_private_file_among_pythons_own():
    assert probe.fault_of(confinement.usual_method(), [Path(__file__)]) == ""
    assert "could read" in probe.fault_of(confinement.usual_method(), [Path(os.__file__)])


def test_with_no_confinement_only_a_learners_own_report_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(commands, "usual_method", lambda: "none")
    answer = notebook("def blocks_for(n, threads):\n    return -(-n // threads)")
    write(tmp_path, {"ann/01.ipynb": answer, "bo/01.ipynb": answer})
    assert "1 of 4" in run(tmp_path, "grade", "ann")
    for arguments in [["."], ["ann", "-o", "g.csv"]]:
        printed = run(tmp_path, "grade", *arguments, status=1)
        assert all(way in printed for way in ["WSL", "container", "--trust"])
    assert totals(tmp_path, ".", "--trust") == {"ann": "1", "bo": "1"}


@pytest.mark.skipif(sys.platform != "linux" or os.getuid() != 0, reason="only root can become another user")
def test_the_probe_does_not_take_another_user_on_trust():
    with tempfile.NamedTemporaryFile() as file:
        public = Path(file.name)
        public.chmod(0o644)
        assert probe.fault_of("another user", [public])
