"""The site and the playground in Chromium. `make browser` runs these, and `make test` does not."""

import json
import os
import shutil
import subprocess
import sys

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright
from support import ROOT, wait_for

import ci_lib as ci

expect.set_options(timeout=60_000)


@pytest.fixture
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "Install Chromium."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def phone(browser):
    """A narrow page without a network, on which nothing may go wrong."""
    page, faults = browser.new_page(viewport={"width": 390, "height": 800}, offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("requestfailed", lambda request: faults.append(request.url))
    yield page
    assert [each for each in faults if "badge" not in str(each)] == []  # those are for launching


def test_every_page_fits_a_phone_and_draws_its_equations(site, phone):
    for path in sorted(site.glob("*.html")):
        phone.goto(path.as_uri())
        assert phone.evaluate("document.documentElement.scrollWidth") <= 390, path.name
    phone.goto((site / "01_data_and_method.html").as_uri())
    above, below = (each.bounding_box() for each in phone.locator("mfrac > *").all()[:2])
    assert above["y"] + above["height"] <= below["y"]
    expect(phone.locator("details.code pre").first).to_be_hidden()
    phone.locator("details.code summary").first.click()
    expect(phone.locator("details.code pre").first).to_be_visible()


def test_the_front_page_shows_the_stored_predictions(site, phone):
    phone.goto((site / "index.html").as_uri())
    phone.get_by_label("Holdout").select_option(index=1)
    phone.get_by_label("Method").select_option("Expanded probe")
    runs = ci.load_results().query("study == 'reproduction' and scale == 'paper'")
    runs = runs.query("method == 'expanded' and head == 'probe' and holdout == 'B'")
    expect(phone.locator(".card")).to_have_count(12)
    for name, accuracy in runs.groupby("class_name").accuracy.mean().items():
        card = phone.locator(".held-out", has=phone.locator("b", has_text=name.replace("-", " ")))
        expect(card.locator("span")).to_have_text(f"{accuracy:.0%} right")


@pytest.fixture
def lab(tmp_path):
    """The address of a JupyterLab that was started in a copy of the project, as the README says."""
    shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks")
    folders = {f"JUPYTER{each}_DIR": str(tmp_path / each) for each in ("_RUNTIME", "_CONFIG")}
    options = "--no-browser --allow-root --ip=127.0.0.1 --expose-app-in-browser"
    offline = "--LabApp.news_url=None --LabApp.extension_manager=readonly"
    offline += " --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
    command = [sys.executable, "-m", "jupyterlab", *options.split(), *offline.split()]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | folders) as server:
        try:
            wait_for(lambda: list(tmp_path.glob("_RUNTIME/jpserver-*.html")))
            found = json.loads(next(tmp_path.glob("_RUNTIME/jpserver-*.json")).read_text())
            yield f"{found['url']}lab/tree/notebooks/playground.ipynb?token={found['token']}"
        finally:
            server.terminate()


def test_the_playground_in_jupyterlab(lab, browser, tmp_path):
    page = browser.new_page(viewport={"width": 1200, "height": 2400})
    page.goto(lab)
    expect(page.get_by_text("| Idle")).to_be_visible()
    for command in ("hide-all-cell-code", "run-all-cells"):
        page.evaluate(f"void jupyterapp.commands.execute('notebook:{command}')")
    expect(page.get_by_label("Fill")).to_be_visible()

    held_out = page.get_by_label("Held out")
    held_out.fill("pink-circle")
    held_out.press("Enter")
    expect(page.locator("b", has_text="In the box “Held out”")).to_be_visible()
    held_out.fill("red-circle")
    held_out.press("Enter")

    train, stop = (page.locator("button.jupyter-button", has_text=t) for t in ("Train", "Stop"))
    train.dblclick()
    expect(train).to_be_disabled()
    stop.click()
    expect(page.locator("b", has_text="Stopped at epoch")).to_be_visible()
    expect(train).to_be_enabled()
    before = (answer := page.locator(".jp-OutputArea img").last).get_attribute("src")
    page.get_by_label("Fill").select_option("hollow")
    expect(answer).not_to_have_attribute("src", before)

    page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    saved = nbformat.read(tmp_path / "notebooks/playground.ipynb", 4)
    outputs = (output for cell in saved.cells for output in cell.get("outputs", []))
    targets, answer = (o.metadata["image/png"]["alt"] for o in outputs if "image/png" in o.data)
    assert "Similarity" in targets and "is no class of this network" in answer
