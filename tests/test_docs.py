import re
import subprocess
import sys

import pytest
from support import ROOT, write_folder

import ci_lib as ci

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/api.md", "docs/own-images.md", "docs/tools.md"]
)
@pytest.mark.slow
def test_the_examples_run(page, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    write_folder(tmp_path / "pictures", count=3)
    write_folder(tmp_path / "new", count=1)
    (tmp_path / "examples.py").write_text("\n".join(blocks))
    assert blocks and subprocess.run([sys.executable, "examples.py"], cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r'(?:\]\(|src=")(?!http)([^)#"]+)', page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
    for file, anchor in re.findall(r"\]\(([\w/-]+\.md)#([\w-]+)\)", page.read_text("utf-8")):
        text = (page.parent / file).read_text("utf-8").lower().replace("-", " ").replace("`", "")
        assert f"# {anchor.replace('-', ' ')}\n" in text, (file, anchor)


def test_every_column_of_the_results_is_documented(smoke_folder):
    text = (ROOT / "docs" / "records.md").read_text("utf-8")
    assert [name for name in ci.load_results(smoke_folder) if f"`{name}`" not in text] == []
