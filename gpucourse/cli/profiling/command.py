"""The flags of `gpucourse profile`, and its exit status."""

import argparse
import re
import sys
import unicodedata
import warnings
from collections.abc import Sequence
from pathlib import Path

from gpucourse.cli.profiling.reports import ProfileReport
from gpucourse.cli.profiling.subjects import subject_in
from gpucourse.cli.profiling.texts import EXAMPLES, Complaint, FlagCure, Words
from gpucourse.cli.profiling.values import SIZES, sizes_in
from gpucourse.frontends.cpp.refusals import CppRefusal
from gpucourse.runtime.tracing import trace
from gpucourse.simt import KernelError
from gpucourse.simt.machine.run import MAX_ITERATIONS
from gpucourse.simt.notes import NoteText
from gpucourse.simt.refusals import Refusal
from gpucourse.simt.tracing import DEFAULT_GPU
from gpucourse.text.findings import Finding, code_of, sentences
from gpucourse.text.language import tr
from gpucourse.text.saving import require_folder, write_whole

SOUND, HAZARD, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
# These stop a run, and are the kernel's fault, not that of what was typed.
FAULTS = {
    fault.code
    for fault in (
        *(Refusal.ENDLESS_LOOP, Refusal.DEADLOCK, Refusal.LOOP_TOO_LONG, Refusal.RECURSION_TOO_DEEP),
        *(CppRefusal.STEP_NEVER_ARRIVES, Refusal.TILE_STRIDE, Refusal.LANES_DISAGREE),
        *(NoteText.RAISED, NoteText.RAISED_IN_HEADER),
    )
}


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    try:
        return _profile(options)
    except KernelError as refusal:
        print(f"gpucourse: {_reworded(refusal)}", file=sys.stderr)
    except (LookupError, MemoryError, OSError, RuntimeError, ValueError) as error:
        print(f"gpucourse: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        return INTERRUPTED
    return BAD_INPUT


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpucourse profile",
        description=tr("Run one launch on the warp engine: print its hazards, line table, modelled time and advice."),
        epilog=tr(EXAMPLES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("file", metavar="FILE", type=_path, help=tr("CUDA C++, HIP or MUSA, or Python with a @cuda.jit kernel"))
    add("values", metavar="NAME=VALUE", nargs="*", default=[], help=tr("the kernel's arguments; see below"))
    add("-k", "--kernel", metavar="NAME", help=tr("with any template arguments; needless if there is only one"))
    add("-g", "--grid", metavar="XxYxZ", type=_extent, required=True, help=tr("blocks, such as 4096 or 8x8"))
    add("-b", "--block", metavar="XxYxZ", type=_extent, required=True, help=tr("threads in each, such as 256 or 16x16"))
    add("--shared", metavar="BYTES", type=int, default=0, help=tr("dynamic shared memory for each block"))
    add("--gpu", metavar="NAME", default=DEFAULT_GPU, help=tr("the card to model (default: {gpu})", gpu=DEFAULT_GPU))
    add("-D", "--define", metavar="MACRO[=VALUE]", type=_macro, action="append", default=[], help=tr("as for nvcc"))
    add("--estimate", action="store_true", help=tr("run only a few blocks, and find only their hazards"))
    add("--max-iterations", metavar="N", type=int, default=MAX_ITERATIONS, help=tr("when to give up on a while loop"))
    add("--html", metavar="FILE", type=_path, help=tr("also write the report, with pictures, as one new page"))
    return parser


def _path(typed: str) -> Path:
    return Path(typed).expanduser()


def _extent(typed: str) -> tuple[int, ...]:
    text = re.sub(r"\s*([x,*])\s*", r"\1", unicodedata.normalize("NFKC", typed).casefold().strip("()[] "))
    if not re.fullmatch(SIZES, text) or len(sizes_in(text)) > 3:
        raise argparse.ArgumentTypeError(Complaint.BAD_EXTENT(typed=typed))
    return sizes_in(text)


def _macro(typed: str) -> tuple[str, str]:
    name, equals, value = typed.partition("=")
    if not re.fullmatch(r"[^\W\d]\w*(\([\w, .]*\))?", name.strip()):
        raise argparse.ArgumentTypeError(Complaint.BAD_MACRO(typed=typed))
    return name.strip(), value if equals else "1"


def _profile(options: argparse.Namespace) -> int:
    page = options.html
    if page and (page.exists() or page.is_symlink()):  # found before a long run, not after it
        raise ValueError(Complaint.PAGE_EXISTS(path=page))
    if page and not page.parent.is_dir():
        raise ValueError(Complaint.NO_FOLDER(path=page.parent))
    if page:
        require_folder(page)
    subject = subject_in(options.file, options.kernel, dict(options.define), options.values)
    tracer = trace(subject.kernel, options.gpu, estimate=options.estimate, max_iterations=options.max_iterations)
    launch = tracer[options.grid, options.block, 0, options.shared]
    try:
        with warnings.catch_warnings(action="ignore"):  # the report has them all
            result = launch(*subject.arguments)
    except KernelError as refusal:
        if refusal.code in FAULTS:
            print(_reworded(refusal))
            return HAZARD
        if options.file.suffix.lower() == ".py" and _is_used_as_an_array(refusal, subject.named):
            raise ValueError(sentences(str(refusal), Complaint.PYTHON_ARRAYS())) from None
        raise
    except Exception as error:
        if not error.args or code_of(error.args[0]) not in FAULTS:
            raise
        print(f"{type(error).__name__}: {error}")
        return HAZARD
    report = ProfileReport(result, options.file.name, subject.named)
    print(report.text(), flush=True)
    if page:
        write_whole(page, report.page().encode())
        print(f"\n{Words.WROTE(path=page)}")
    threads_ended = any(
        code_of(note) == NoteText.THREADS_ENDED.code for note in result.notes
    )  # by Python's assert or raise
    return HAZARD if result.hazards or threads_ended else SOUND


def _is_used_as_an_array(refusal: KernelError, values: dict[str, object]) -> bool:
    numbers = [name for name, value in values.items() if isinstance(value, int)]
    return any(re.search(rf"\b{name}[\[.]|len\({name}\)", refusal.source or "") for name in numbers)


def _reworded(refusal: KernelError) -> str:
    cure = next((cure for cure in FlagCure if cure.code == refusal.code), None)
    if cure is None or not isinstance(refusal.cause, Finding):
        return str(refusal)
    return str(refusal).removesuffix(refusal.cure) + cure(**refusal.cause.fields)
