"""Lay the lessons and the manual out for Sphinx, run it, and add the slides and the copies to download."""

import html
import logging
import posixpath
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from sphinx.application import Sphinx
from sphinx.util.docutils import docutils_namespace, patch_docutils
from tqdm import tqdm

from gpucourse.course.workbook import fresh_copy
from gpucourse.site import api_reference, slides
from gpucourse.site.colab import colab_copy
from gpucourse.site.extension import LEXER
from gpucourse.site.markup import pictures_to_html, relinked
from gpucourse.site.repositories import Repository
from gpucourse.site.sources import Page, attachments, lesson_with_outputs
from gpucourse.text.language import language, tr

SPHINX_LANGUAGES = {"zh": "zh_CN"}


def site_files(
    lessons: Sequence[Traversable], pages: Sequence[Page], repository: Repository | None
) -> dict[str, bytes]:
    """The whole site, by path. `pages` begins with the README."""
    names = [lesson.name for lesson in lessons]
    sources, decks = attachments(), slides.Decks(names)
    links = _Links(pages, [*sources, *(f"notebooks/{name}" for name in names)], repository)
    extras = {f"slides/{name}": content for name, content in slides.shared_files().items()}
    for lesson in tqdm(lessons, desc=tr("Lessons"), unit="", leave=False, disable=None):
        notebook, path = lesson_with_outputs(lesson), f"notebooks/{lesson.name}"
        extras[f"slides/{Path(path).stem}.html"] = decks.of(notebook)
        extras[f"downloads/{lesson.name}"] = fresh_copy(lesson).encode()
        if repository:
            extras[f"colab/{lesson.name}"] = colab_copy(lesson, repository).encode()
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = links.mended(Page(path, cell.source))
        title, _, rest = notebook.cells[0].source.partition("\n")
        notebook.cells[0].source = f"{title}\n\n{_ways_to_open(lesson.name, repository)}\n\n{rest}"
        notebook.metadata.language_info = {"name": "python", "pygments_lexer": LEXER}
        pictures_to_html(notebook)
        sources[path] = nbformat.writes(notebook).encode()
    sources |= {_place(page): links.mended(page).encode() for page in pages}
    for page in pages:
        if page.name == api_reference.PAGE:
            sources[_place(page)] += api_reference.directives(page.text).encode()
    sources["index.md"] += _contents(tr("Lessons"), [f"notebooks/{name}" for name in names])
    sources["index.md"] += _contents(tr("Manual"), [_place(page) for page in pages[1:]])
    sources["static/book.css"] = (files("gpucourse.site") / "book.css").read_bytes()
    sources |= {
        f"static/{font.name}": font.read_bytes() for font in (files("gpucourse.views.canvas") / "fonts").iterdir()
    }
    return _run_sphinx(sources) | extras | {".nojekyll": b""}  # or GitHub Pages would drop _static/


def _place(page: Page) -> str:
    return "index.md" if page.name == "README.md" else f"docs/{page.name}" if page.name.endswith(".md") else page.path


class _Links:
    """Links are written for the repository, in which the pages lie elsewhere and which has more files."""

    def __init__(self, pages: Sequence[Page], others: Sequence[str], repository: Repository | None) -> None:
        self._pages = {page.path: page for page in pages}
        self._pages |= {"README.md" if page is pages[0] else f"docs/{page.name}": page for page in pages}
        self._others, self._repository = others, repository

    def mended(self, page: Page) -> str:
        return relinked(page.text, partial(self._target, page))

    def _target(self, page: Page, link: str) -> str | None:
        file, mark, section = link.partition("#")
        if not file:
            return link
        path = posixpath.normpath(posixpath.join(posixpath.dirname(page.path), file))
        if target := self._pages.get(path):
            if target.path != path:  # a translation stands in for it, and has other headings
                mark = section = ""
            path = _place(target)
        elif path not in self._others:
            return self._repository.file(path) if self._repository else None
        return posixpath.relpath(f"/{path}", posixpath.dirname(f"/{_place(page)}")) + mark + section


def _ways_to_open(lesson: str, repository: Repository | None) -> str:
    ways = []
    if repository:
        ways.append(_link(tr("Run on Binder"), repository.binder(lesson)))
        colab = repository.colab(lesson)
        ways.append(
            _link(tr("Run on Colab"), colab) if colab else _link(tr("Download for Colab"), f"../colab/{lesson}")
        )
    ways.append(_link(tr("Download the notebook"), f"../downloads/{lesson}"))
    ways.append(_link(tr("Slides"), f"../slides/{Path(lesson).stem}.html"))
    note = html.escape(tr("This page shows a stored run. Its players and controls work; exercises need the notebook."))
    return f'<p class="lesson-links">{" ".join(ways)}</p><p><small>{note}</small></p>'


def _link(label: str, address: str) -> str:
    download = " download" if address.startswith("../") and address.endswith(".ipynb") else ""
    return f'<a href="{html.escape(address)}"{download}>{html.escape(label)}</a>'


def _contents(caption: str, paths: Sequence[str]) -> bytes:
    return "\n".join(["\n\n```{toctree}", ":hidden:", f":caption: {caption}\n", *paths, "```\n"]).encode()


def _run_sphinx(sources: Mapping[str, bytes]) -> dict[str, bytes]:
    settings = {
        "project": "gpucourse",
        "language": SPHINX_LANGUAGES.get(language(), language()),
        "extensions": ["myst_nb", "sphinx.ext.autodoc", "gpucourse.site.extension"],
        "exclude_patterns": ["docs/**.ipynb"],  # examples are to download, and are not pages
        "default_role": "code",  # as backquotes are meant in a docstring
        "autodoc_member_order": "bysource",
        "autodoc_typehints": "none",
        "add_module_names": False,
        "toc_object_entries_show_parents": "hide",
        "smartquotes": False,
        "myst_enable_extensions": ["dollarmath"],
        "myst_dmath_double_inline": True,
        "myst_heading_anchors": 4,
        "nb_execution_mode": "off",
        "nb_number_source_lines": True,  # messages cite lines
        "highlight_language": "text",
        "html_title": "gpucourse",
        "html_theme": "furo",
        "html_math_renderer": "mathml",
        "html_search_language": language(),
        "html_static_path": ["static"],
        "html_css_files": ["book.css"],
        "html_copy_source": False,
        "html_show_copyright": False,
        "html_use_index": False,
    }
    logging.getLogger("jieba").addFilter(lambda record: record.levelno > logging.DEBUG)  # it sets its own level
    with TemporaryDirectory() as scratch, patch_docutils(), docutils_namespace():
        source, built = Path(scratch, "source"), Path(scratch, "html")
        for name, content in sources.items():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).write_bytes(content)
        (source / "conf.py").write_text("".join(f"{k} = {v!r}\n" for k, v in settings.items()), encoding="utf-8")
        Sphinx(source, source, built, Path(scratch, "doctrees"), "html", status=None, warning=sys.stderr).build()
        return {path.relative_to(built).as_posix(): path.read_bytes() for path in built.rglob("*") if path.is_file()}
