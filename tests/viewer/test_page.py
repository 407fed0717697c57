"""The page, in headless Chromium."""

import dataclasses
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from boneax import data
from boneax.data.survey import survey
from boneax.systems import model_file, typical

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
SHOWN = "#case[aria-busy=false]"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on the PATH")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture(scope="module")
def fracture(train):
    small = ("--features=gradient,edge", "--measure_size=32", "--classifier=tree")
    return train("fracture", "--data=demo-radiographs", *small)


@pytest.fixture
def visit(browser, viewer):
    """Open a viewer's page. Afterwards no script has failed, and nothing was asked of another address."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.set_default_timeout(60_000)
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))

    def start(*models, **flags):
        address = str(viewer(*models, **flags).base_url)
        page.on("request", lambda sent: sent.url.startswith((address, "data:")) or faults.append(sent.url))
        page.goto(address)
        return page

    yield start
    page.close()
    assert not faults


def test_stepping_choosing_a_model_and_a_feature_method(visit, fracture, folder):
    page = visit("boic", fracture, data=folder)
    name = page.locator(f"{SHOWN} .name")
    expect(name).to_have_text("fractured/synthetic0.png")
    expect(page.locator("#rules li").first).to_contain_text("THEN")
    expect(page.locator(".film figcaption")).to_have_text(["Original", "Evidence · mixnet_tiny"])
    page.keyboard.press("v")
    page.keyboard.press("v")
    page.keyboard.press("End")
    expect(name).to_have_text("normal/synthetic3.png")
    expect(page.locator(".film figcaption")).to_have_text(["Original", "Gabor"])
    expect(page.locator("#strip img")).to_have_count(4)

    page.get_by_label("Model").select_option(index=1)
    page.locator("#methods").get_by_role("button", name="Edge").click()
    page.keyboard.press("ArrowLeft")
    expect(name).to_have_text("normal/synthetic1.png")
    expect(page.locator(".film figcaption")).to_have_text(["Original", "Edge"])
    expect(page.locator(".features th")).to_have_text(["fraction", "components"])
    expect(page.locator(".features .box")).to_have_count(4)
    expect(page.locator("#methods .predicted")).to_be_visible()
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator("#strip button")).to_have_count(4)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_dropped_files_bad_and_good_keep_their_names_as_text(visit, images):
    page, name = visit("dtbv"), "<img src=x onerror=alert(1)>&amp;#?.png"
    expect(page.locator(".dropzone")).to_be_visible()
    drop = """(files) => {
        const dataTransfer = new DataTransfer();
        for (const [name, bytes] of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
    }"""
    page.evaluate(drop, [[name, list(images[0].read_bytes())], ["<b>empty</b>.png", []]])
    expect(page.locator(f"{SHOWN} .name")).to_have_text(name)
    page.keyboard.press("ArrowRight")
    expect(page.locator(f"{SHOWN} .notice")).to_contain_text(
        "<b>empty</b>.png: This file can't be used (empty"
    )
    page.locator("#files").set_input_files(images[1])
    expect(page.locator(f"{SHOWN} .name")).to_have_text(images[1].name)
    expect(page.locator("#count")).to_have_text("of 3")


def test_a_slow_answer_never_shows_for_another_image(visit, folder):
    page, held = visit("dtbv", data=folder), []
    name = page.locator("#case .name")
    expect(name).to_be_visible()
    page.route("**/answer?*", lambda route: held.append(route))
    with page.expect_request("**/answer?image=1"):
        page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowRight")
    expect(name).to_be_hidden()
    with page.expect_request("**/answer?image=3"):
        held[0].continue_()
    expect(page.locator("#case .predicted")).to_be_hidden()
    held[1].continue_()
    expect(page.locator(f"{SHOWN} .name")).to_have_text("normal/synthetic3.png")
    assert len(held) == 2


def test_a_reader_gives_a_verdict_sees_the_fusion_and_exports(visit, folder):
    page = visit("hrd", data=folder)
    expect(page.locator(f"{SHOWN} .name")).to_have_text("Image 1")
    expect(page.locator(".predicted, .chip")).to_have_count(0)
    page.keyboard.press("2")
    expect(page.locator(f"{SHOWN} #fused .predicted")).to_be_visible()
    name = page.locator(".name").inner_text()
    page.reload()
    expect(page.locator(f"{SHOWN} #verdict")).to_contain_text("Saved, blind: normal.")
    page.keyboard.press("n")
    expect(page.locator(f"{SHOWN} .name")).to_have_text("Image 2")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export verdicts").click()
    assert download.value.path().read_text().splitlines()[1].startswith(f"{name},normal,")

    page.route("**/verdict?*", lambda route: route.abort())
    page.get_by_role("button", name="No verdict").click()
    expect(page.locator("#alert")).to_contain_text("Your verdict on Image 2 was not saved")


def test_the_page_says_where_its_trust_in_the_reader_comes_from(visit, stored, folder, tmp_path):
    model = model_file.load(stored["hrd"])
    simulated = dataclasses.replace(model, recipe=model.recipe.with_flags(simulated_reader=0.8))
    model_file.save(simulated, tmp_path / "simulated")
    del model.heads["all"]["classifier"]["reader"]
    model_file.save(model, tmp_path / "unread")
    page = visit(tmp_path / "unread", tmp_path / "simulated", data=folder, reader_accuracy=0.9)
    page.get_by_role("button", name="normal").click()
    expect(page.locator(f"{SHOWN} #fused")).to_contain_text("assumed to be right 90.0%")
    alone, fused = (
        float(page.locator(f"{card} .number").last.inner_text().rstrip("%")) for card in ("#result", "#fused")
    )
    np.testing.assert_allclose(fused, 100 * 9 * alone / (9 * alone + 100 - alone), atol=0.5)
    page.keyboard.press("m")
    expect(page.locator(f"{SHOWN} #fused")).to_contain_text("simulated reader, right 80.0%")


def test_rules_have_their_typical_tiles_if_the_run_is_at_hand(visit, stored, folder, tmp_path):
    path, dataset = shutil.copy(stored["boic"], tmp_path), data.load(folder)
    model, digests = model_file.load(path), [finding.digest for finding in survey(dataset.paths)]
    listed = typical.listing(
        model, stored["boic"].read_bytes(), model.features(dataset), dataset.paths, digests
    )
    (tmp_path / typical.FILE).write_bytes(listed)
    page = visit(path, "boic", data=folder)
    expect(page.locator(f"{SHOWN} #rules li").first.locator("img").first).to_be_visible()
    page.keyboard.press("m")
    expect(page.locator(f"{SHOWN} #rules")).to_contain_text("not at hand")


def test_forty_thousand_images_make_a_small_page(visit, images, tmp_path):
    shutil.copy(images[0], tmp_path / "39999.png")
    (tmp_path / "all.csv").write_text("\n".join(["image", *(f"{number}.png" for number in range(40_000))]))
    page = visit("dtbv", data=tmp_path / "all.csv")
    expect(page.locator(f"{SHOWN} .notice")).to_contain_text("missing")
    page.get_by_label("Image number").fill("99999")
    page.keyboard.press("Enter")
    expect(page.locator(f"{SHOWN} .name")).to_have_text("39999.png")
    assert page.locator("*").count() < 300


def test_the_demos_are_offered_and_an_unfamiliar_image_is_marked(visit, fracture):
    page = visit(train_demo=lambda system: fracture)
    page.get_by_role("button", name="Fracture").click()
    expect(page.locator(f"{SHOWN} #synthetic")).to_be_visible()
    expect(page.locator("#unfamiliar")).to_have_count(0)
    page.locator("#files").set_input_files(data.load("demo").paths[0])
    expect(page.locator(f"{SHOWN} #unfamiliar")).to_be_visible()
