import shutil

import pytest
from samples import hazed, put, save, street, write_voc

import hazewatch

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def report(foggy_streets, red_cars, tmp_path):
    images, truth = foggy_streets
    write_voc(images.parent / "annotations", truth)
    put(images / f"{MARKUP}.jpg", "")
    for hour in (6, 7, 8):
        save(images / MARKUP / f"20260301_0{hour}00.png", hazed(street(cars=3)[0]))
    hazewatch.detect(images, out="out", detector=red_cars, map_report=True)
    return tmp_path / "out/report.html"


@pytest.mark.parametrize("width", [1280, 360])
def test_the_report_works_offline_at_desktop_and_phone_widths(browser, report, width):
    page, events = browser.new_page(viewport={"width": width, "height": 800}), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happening: events.append(happening))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or events.append(r))
    page.goto(report.as_uri())
    assert page.locator(".verdict").inner_text().startswith("Dehazing helps.")
    assert page.locator(".timeline").count() == 2
    assert page.locator(".timeline .haze").count() == 2  # one unbroken line each
    assert page.locator(".curves polyline").count() == 2
    assert f"{MARKUP}.jpg" in page.locator("#failures").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    slider = page.locator(".slider").first
    assert slider.locator(".after polygon").count() == 3
    slider.locator("input").fill("80")
    assert "80%" in slider.locator(".after").evaluate("side => getComputedStyle(side).clipPath")
    assert events == []


def test_the_report_is_remade_after_the_originals_are_gone(report, cli, tmp_path):
    first = report.read_bytes()
    shutil.rmtree(tmp_path / "site")
    report.unlink()
    assert cli("report", "out").exit_code == 0
    assert report.read_bytes() == first
