import re
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from nbformat import v4
from support import ROOT

from ci_lib.report.site import build_site


@pytest.fixture(scope="module")
def pages(site):
    return {p.name: BeautifulSoup(p.read_text("utf-8"), "html.parser") for p in site.glob("*.html")}


def test_every_link_and_anchor_leads_somewhere(site, pages):
    for name, page in pages.items():
        for tag in page.select("[href], [src]"):
            if not re.match("https?:|data:", link := tag.get("href") or tag["src"]):
                file, _, anchor = link.partition("#")
                assert (site / (file or name)).is_file(), (name, link)
                assert not anchor or pages[file or name].find(id=anchor), (name, link)


def test_next_visits_every_notebook_and_manual_page_once(pages):
    visited = ["index.html"]
    while following := pages[visited[-1]].select_one("a[rel=next]"):
        assert pages[following["href"]].select_one("a[rel=prev]")["href"] == visited[-1]
        visited.append(following["href"])
    sources = [*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("docs/*.md")]
    assert sorted(visited[1:]) == sorted(f"{path.stem}.html" for path in sources)


def test_pages_have_titles_described_pictures_and_no_raw_latex(pages):
    assert len({page.title.text for page in pages.values()}) == len(pages)
    for name, page in pages.items():
        assert all(image["alt"] for image in page.select("img")), name
        assert not [
            p.text for p in page.select("main > p") if re.search(r"\$|\\[a-z]+[{_]", p.text)
        ]
    assert len(pages["01_data_and_method.html"].select("math[display=block]")) == 3


def test_a_readers_text_stays_text_and_their_dead_link_stops_nothing():
    printed = v4.new_output("stream", name="stdout", text="<b>bold</b>")
    cells = [
        v4.new_markdown_cell("# A & B\n[gone](gone.ipynb) and [a file](/etc/hostname.md)"),
        v4.new_code_cell("# <i>\nx = 1", outputs=[printed]),
    ]
    files = build_site({Path("mine.ipynb"): v4.new_notebook(cells=cells)}, {})
    page = BeautifulSoup(files["mine.html"], "html.parser")
    assert page.title.text.startswith("A & B") and not page.select("main b, main i")
    assert "<b>bold</b>" in page.main.text and not {"gone.html", "hostname.html"} & set(files)


def test_every_figure_file_is_in_the_report_under_its_own_number():
    text = "".join(path.read_text("utf-8") for path in ROOT.glob("paper/*.typ"))
    drawn = re.findall(r'chart\("(fig(\d+)_\w+)"', text)
    assert sorted(int(number) for _, number in drawn) == list(range(1, len(drawn) + 1))
    assert {name for name, _ in drawn} == {p.stem for p in ROOT.glob("figures/fig[0-9]*")}
