"""The `gpucourse` command."""

import argparse
import io
import math
import os
import sys
import sysconfig
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias, cast

from gpucourse.course.progress import progress
from gpucourse.course.workbook import copy_lessons, find_lesson, lesson_number, lessons, set_aside
from gpucourse.grading.running.processes import GradingLimits
from gpucourse.hardware import gpu
from gpucourse.runtime.device_query import devices
from gpucourse.site.command import site
from gpucourse.text.language import CATALOGUES, VARIABLE, joined, language, language_of, speaking, tr
from gpucourse.text.spelling import commas, counted

DEFAULT_FOLDER = "workbook"
NEWS_POP_UP = "@jupyterlab/apputils-extension:announcements"
JUPYTER_DEFAULTS = Path(__file__).with_name("jupyter")  # line numbers, since messages cite lines
MAX_DEFAULT_JOBS = 8
INTERRUPTED = 130  # the exit status after Ctrl-C

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a student's name must not stop the report
    chosen, arguments = _language_parser().parse_known_args(arguments)  # first, for the help is translated too
    try:
        with speaking(chosen.language):
            return _run(arguments)
    except (LookupError, RuntimeError, ValueError) as error:
        print(f"gpucourse: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED


def _run(arguments: list[str]) -> int:
    if arguments[:1] == ["profile"]:  # slow to import; and only a parser of its own can mix values with flags
        return int(import_module("gpucourse.cli.profiling.command").main(arguments[1:]))
    ours, for_jupyter = _split_off_jupyter_options(arguments)
    options = _parser().parse_args(ours, argparse.Namespace(for_jupyter=for_jupyter))
    try:
        # A workbook keeps its language until another is asked for.
        is_workbook = options.command in ("copy", "lab") and not os.environ.get(VARIABLE)
        with speaking(language_of(options.folder) if is_workbook else None):
            options.run(options)
    except OSError as error:
        cure = tr("Name a folder that you can write to, and close any open sheet.")
        print(f"gpucourse: {error}. {cure}", file=sys.stderr)
        return 1
    return 0


def _split_off_jupyter_options(arguments: list[str]) -> tuple[list[str], list[str]]:
    """DIR must come first: in `lab --port 9000`, the number is JupyterLab's and not a folder."""
    if arguments[:1] != ["lab"] or {"-h", "--help"} & set(arguments):
        return arguments, []
    if len(arguments) > 1 and not arguments[1].startswith("-"):
        return arguments[:2], arguments[2:]
    return arguments[:1], arguments[1:]


def _language_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gpucourse", add_help=False, allow_abbrev=False)
    parser.add_argument("--language", metavar="en|zh", help="English / 中文")
    return parser


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gpucourse", description=tr("A workbook on how GPUs really run code."))
    with_language = partial(argparse.ArgumentParser, parents=[_language_parser()])
    commands = parser.add_subparsers(dest="command", required=True, parser_class=cast(Any, with_language))
    _add_copy(commands)
    _add_lab(commands)
    _add_grade(commands)
    _add_assign(commands)
    _add_progress(commands)
    _add_profile(commands)
    _add_site(commands)
    _add_gpu(commands)
    return parser


def _add_copy(commands: Commands) -> None:
    parser = commands.add_parser("copy", help=tr("copy the lessons to a folder, leaving alone any that are there"))
    parser.add_argument("folder", metavar="DIR", type=_path)
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--reset", metavar="LESSON", action="extend", nargs="+", help=tr("restore it, and keep a backup"))
    kind.add_argument("--solved", action="store_true", help=tr("fill in the solutions, for an instructor"))
    parser.set_defaults(run=lambda options: _copy(options.folder, options.reset or [], options.solved))


def _add_lab(commands: Commands) -> None:
    parser = commands.add_parser(
        "lab", help=tr("copy the lessons and open them in JupyterLab"), epilog=tr("Options after DIR go to JupyterLab.")
    )
    parser.add_argument(
        "folder", metavar="DIR", type=_path, nargs="?", default=DEFAULT_FOLDER, help=tr("default: %(default)s")
    )
    parser.set_defaults(run=_lab)


def _add_grade(commands: Commands) -> None:
    parser = commands.add_parser("grade", help=tr("run notebooks and check their answers"))
    parser.add_argument(
        "paths", metavar="PATH", type=_path, nargs="+", help=tr("notebooks, or folders or zips of them")
    )
    parser.add_argument(
        "-o", "--output", metavar="CSV", type=_path, help=tr("write a grade sheet, not a progress report")
    )
    parser.add_argument(
        "--assignment", metavar="NOTEBOOK", type=_path, help=tr("your own homework, with its solutions")
    )
    parser.add_argument("--scores", metavar="CSV", type=_path, help=tr("write a row of points for each student"))
    parser.add_argument("--feedback", metavar="DIR", type=_path, help=tr("write a web page for each student"))
    parser.add_argument(
        "--gradebook", metavar="CSV", type=_path, help=tr("fill in a copy of a Canvas or Moodle export")
    )
    parser.add_argument("--column", metavar="HEADING", help=tr("the gradebook's column for the marks"))
    parser.add_argument("--rescale", action="store_true", help=tr("scale the marks to what that column is out of"))
    parser.add_argument("--lessons", metavar="LESSON", nargs="+", help=tr("grade only these lessons"))
    parser.add_argument("--names", choices=["canvas", "files"], help=tr("who named the files, where that is in doubt"))
    parser.add_argument("--show-hidden", action="store_true", help=tr("let the students' feedback quote hidden cases"))
    parser.add_argument("--trust", action="store_true", help=tr("run the notebooks unconfined, with your permissions"))
    for flag, default, meaning in [
        ("--jobs", min(os.cpu_count() or 1, MAX_DEFAULT_JOBS), tr("notebooks at once")),
        ("--cell-seconds", GradingLimits.cell_seconds, tr("for one statement or one check")),
        ("--notebook-seconds", GradingLimits.notebook_seconds, tr("for one notebook")),
        ("--memory-mb", GradingLimits.megabytes, tr("for one notebook")),
    ]:
        parser.add_argument(
            flag,
            metavar="N",
            type=positive,
            default=default,
            help=tr("{meaning} (default: %(default)s)", meaning=meaning),
        )
    parser.set_defaults(run=partial(_grading, "grade"))


def _add_assign(commands: Commands) -> None:
    parser = commands.add_parser("assign", help=tr("try your own homework notebook, and write the students' copy"))
    parser.add_argument("notebook", metavar="NOTEBOOK", type=_path, help=tr("with its solutions and hidden cases"))
    parser.add_argument("-o", "--output", metavar="DIR", type=_path, default="release", help=tr("default: %(default)s"))
    parser.add_argument("--gradescope", action="store_true", help=tr("also write an autograder, beside your notebook"))
    parser.add_argument("--show-hidden", action="store_true", help=tr("let the students' feedback quote hidden cases"))
    parser.set_defaults(run=partial(_grading, "assign"))


def _add_progress(commands: Commands) -> None:
    parser = commands.add_parser("progress", help=tr("show which exercises have passed, and what to do next"))
    parser.add_argument(
        "folder",
        metavar="DIR",
        type=_path,
        nargs="?",
        help=tr("default: {folder} if it is there, else this folder", folder=DEFAULT_FOLDER),
    )
    parser.set_defaults(run=_progress)


def _add_profile(commands: Commands) -> None:
    """Only for the list of commands. It has a parser of its own."""
    commands.add_parser("profile", help=tr("find the hazards and the costs of a kernel in a .cu or .py file"))


def _add_site(commands: Commands) -> None:
    parser = commands.add_parser("site", help=tr("build the lessons, their slides and the manual as a static web site"))
    parser.add_argument("folder", metavar="DIR", type=_path, nargs="?", default="site", help=tr("default: %(default)s"))
    parser.add_argument(
        "--repository", metavar="URL", help=tr("a public copy of the course, for Binder and Colab links")
    )
    parser.add_argument(
        "--branch", metavar="NAME", default="gh-pages", help=tr("that will hold DIR (default: %(default)s)")
    )
    parser.set_defaults(run=site)


def _add_gpu(commands: Commands) -> None:
    parser = commands.add_parser("gpu", help=tr("list this machine's devices, or print what the tables know of a GPU"))
    parser.add_argument("name", metavar="NAME", nargs="*", help=tr("such as: rtx 3090"))
    parser.set_defaults(run=_gpu)


def _progress(options: argparse.Namespace) -> None:
    default = DEFAULT_FOLDER if Path(DEFAULT_FOLDER).is_dir() else "."
    print(progress(options.folder or default))


def _gpu(options: argparse.Namespace) -> None:
    print(gpu(" ".join(options.name)) if options.name else devices())


def _grading(command: str, options: argparse.Namespace) -> None:
    getattr(import_module("gpucourse.grading.commands"), command)(options)  # slow to import


def _path(typed: str) -> Path:
    return Path(typed).expanduser()


def positive(typed: str) -> float:
    if not 0 < float(typed) < math.inf:
        raise argparse.ArgumentTypeError(tr("give a number above 0, not {typed}", typed=typed))
    return float(typed)


def _copy(folder: Path, reset: Sequence[str] = (), solved: bool = False) -> None:
    chosen = [find_lesson(typed) for typed in reset]  # all the names are checked before any file moves
    if chosen and not any((folder / lesson.name).exists() for lesson in lessons()):
        raise ValueError(
            tr(
                "{folder} holds no lessons, so there is nothing to reset. Name your workbook's folder.",
                folder=folder.resolve(),
            )
        )
    for lesson in chosen:
        if backup := set_aside(folder, lesson):
            print(
                tr(
                    "Your {name} is now {backup}. If it is open, close it without saving.",
                    name=lesson.name,
                    backup=backup.name,
                )
            )
    earlier = language_of(folder)
    copied, updated, kept, outdated = copy_lessons(folder, solved, only=chosen)
    report = [tr("Copied {notebooks} to {folder}.", notebooks=counted(len(copied), "notebook"), folder=folder)]
    if kept:
        report.append(tr("Left as you had them: {notebooks}.", notebooks=counted(len(kept), "notebook")))
    if kept and earlier != language():
        report.append(
            tr("They keep their language. `gpucourse copy DIR --reset LESSON` changes one, and keeps your version.")
        )
    if updated:
        report.append(
            tr(
                "These were corrected, and you had not changed them, so they are up to date now: {lessons}.",
                lessons=_numbers(updated),
            )
        )
    if outdated:
        report.append(
            tr(
                "These were corrected after you began them: {lessons}. `gpucourse copy DIR --reset LESSON` gives you the "
                "new version of one, and keeps yours beside it.",
                lessons=_numbers(outdated),
            )
        )
    print(joined(report), flush=True)


def _numbers(names: Sequence[str]) -> str:
    return commas([lesson_number(find_lesson(name)) for name in names])


def _lab(options: argparse.Namespace) -> None:
    from jupyterlab.labapp import LabApp  # slow to import

    for before, word in pairwise(options.for_jupyter):
        if not word.startswith("-") and (before.removeprefix("--") in LabApp.flags or "=" in before):
            raise ValueError(
                tr("The folder comes before the options: gpucourse lab {word} {before}", word=word, before=before)
            )
    _copy(options.folder)
    # So that `!gpucourse` works in a notebook, even if the virtual environment was never activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    # These are only defaults, and what the learner chooses in JupyterLab's settings overrides them.
    config_folders = [os.environ.get("JUPYTER_CONFIG_PATH"), str(JUPYTER_DEFAULTS)]
    os.environ["JUPYTER_CONFIG_PATH"] = os.pathsep.join(filter(None, config_folders))
    ours = [
        f"--ServerApp.root_dir={options.folder.resolve()}",
        f"--LabApp.default_url=/lab/tree/{lessons()[0].name}",
        "--allow-root",  # as in a container
    ]
    if language() != "en":  # only a default, which the learner's own choice of menus overrides
        ours.append(f"--LabApp.app_settings_dir={CATALOGUES / language() / 'jupyterlab'}")
    server = LabApp.initialize_server(argv=[*ours, *options.for_jupyter])
    # Only this hook comes after the settings on disk, which are the learner's and stay as they are.
    server.web_app.settings.setdefault("page_config_hook", _without_news)
    server.start()


def _without_news(handler: object, page_config: dict[str, Any]) -> dict[str, Any]:
    return page_config | {"disabledExtensions": [*page_config.get("disabledExtensions", []), NEWS_POP_UP]}
