"""The README, the notebooks and the manual as a site that needs no connection."""

import csv
import io
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bs4 import BeautifulSoup
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.anchors import anchors_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbconvert import TemplateExporter
from nbconvert.filters import Highlight2HTML
from nbformat import NotebookNode, v4
from pygments.formatters import HtmlFormatter

from ..experiments.files import PACKAGE, PROJECT

HERE = Path(__file__).parent
OURS = re.compile(r"(ci_lib|docs|figures|notebooks|paper)/.*\..*|\w+\.md")
PREDICTIONS = "paper/generated/predictions.csv"


def equation(latex: str, options: dict[str, Any]) -> str:
    """As MathML, which browsers draw without a script."""
    latex = re.sub(r"\\tag\{(.*?)\}", r"\\qquad \\text{(\1)}", latex)
    return convert(latex, display="block" if options["display_mode"] else "inline")


MARKDOWN = MarkdownIt().enable("table").use(anchors_plugin, max_level=3)
MARKDOWN.use(dollarmath_plugin, renderer=equation, allow_labels=False)


def address(source: str) -> str:
    """The site's name for one of the project's files."""
    path = Path(source)
    if path.suffix in (".md", ".ipynb"):
        return "index.html" if source == "README.md" else f"{path.stem}.html"
    return path.name + ".html" * (path.suffix == ".py")


def build_site(
    notebooks: Mapping[Path, NotebookNode], made: Mapping[str, bytes]
) -> dict[str, bytes]:
    """The site's files. What is `made` stands in for the project's file of that name."""

    def read(source: str) -> bytes:
        path = (PACKAGE.parent if source.startswith("ci_lib/") else PROJECT) / source
        return made.get(source) or (path.read_bytes() if path.is_file() else b"")

    def as_notebook(source: str) -> Any:
        text = read(source).decode()
        text = f"# {source}\n\n````python\n{text}````" if source.endswith(".py") else text
        return v4.new_notebook(cells=[v4.new_markdown_cell(text)])

    manual = [path.relative_to(PROJECT).as_posix() for path in sorted(PROJECT.glob("docs/*.md"))]
    manual.sort(key=lambda source: read("README.md").rfind(source.encode()))  # as it lists them
    pages = {"README.md": as_notebook("README.md")}
    pages |= {f"notebooks/{path.name}": notebook for path, notebook in notebooks.items()}
    pages |= {source: as_notebook(source) for source in manual}
    contents = [(address(source), title(page), source) for source, page in pages.items()]

    exporter = TemplateExporter(
        template_file="site.html.jinja",
        extra_template_paths=[str(HERE)],
        filters={"markdown": MARKDOWN.render, "highlight": Highlight2HTML("python")},
    )
    style = (HERE / "site.css").read_text("utf-8") + HtmlFormatter().get_style_defs(".highlight")
    files, waiting = {"site.css": style.encode()}, list(pages)
    for source in waiting:  # which grows by the files that pages link to
        if not address(source).endswith(".html"):
            files[address(source)] = read(source)
            continue
        page = pages.get(source) or as_notebook(source)
        given: dict[str, Any] = {"title": title(page), "contents": contents}
        given["here"] = address(source)
        if source == "README.md":
            given["predictions"] = list(csv.DictReader(io.StringIO(read(PREDICTIONS).decode())))
        text, linked = relinked(exporter.from_notebook_node(page, given)[0], source)
        linked = set(filter(read, linked))  # a reader's own dead link should not stop the build
        files[address(source)] = text.encode()
        waiting += sorted(linked - set(waiting))
    return files


def title(page: NotebookNode) -> str:
    heading = re.search(r"^# (.+)", page.cells[0].source, re.MULTILINE)
    return heading[1].replace("`", "") if heading else "Untitled"


def relinked(text: str, source: str) -> tuple[str, set[str]]:
    """A page whose links to the project's files lead to the site's, and which files those are."""
    page, linked = BeautifulSoup(text, "html.parser"), set()
    for tag in page.select("main [href], main [src]"):
        kind = "href" if tag.has_attr("href") else "src"
        link = urlsplit(str(tag[kind]))
        target = posixpath.normpath(posixpath.join(posixpath.dirname(source), link.path))
        ours = link.path and OURS.fullmatch(target)
        if not link.scheme and not link.netloc and (ours or not link.path):
            linked |= {target} if ours else set()
            tag[kind] = (address(target) if ours else "") + f"#{link.fragment}".lower().rstrip("#")
    return str(page), linked
