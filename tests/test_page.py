"""The interactive page, in Chromium."""

import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import imgcompress as ic
from imgcompress.reports import page as page_module

from .helpers import (
    add_noise,
    compute_abs_difference,
    list_files,
    make_photo,
    make_rgba_image,
    read_pixels,
    save_image,
)

OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
DEVICES = {
    "desktop": {"viewport": {"width": 1100, "height": 700}},
    "phone": {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True},
}
on_all_devices = pytest.mark.parametrize("device", DEVICES)


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=OFFLINE_FLAGS)


@pytest.fixture
def device():
    return "desktop"


@pytest.fixture
def open_page(browser, device):
    """Opens an HTML file. The test fails if the page raises an error."""
    context = browser.new_context(offline=True, **DEVICES[device])
    errors = []

    def open_file(path):
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(Path(path).absolute().as_uri())
        wait_until_loaded(page)
        return page

    yield open_file
    context.close()
    assert not errors


@pytest.fixture(scope="module")
def sweep_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sweep")
    path = save_image(make_photo(), directory / "photo.png")
    return ic.sweep(path, k=[2, 8, 32], keep_metadata=True).save(directory)


@pytest.fixture
def page(open_page, sweep_directory):
    """A sweep's page, copied away from its files, with 8 colors selected."""
    page = open_page(shutil.copy(sweep_directory / "report.html", "moved.html"))
    page.select_option("#series", index=0)
    page.fill("#k", "1")
    return page


def wait_until_loaded(page):
    page.wait_for_selector("#viewer[aria-busy=false]")


def get_picture_box(page):
    return page.locator("#after .picture").bounding_box()


def capture_picture(page, side="after"):
    """The displayed pixels of one side at 100%."""
    page.click("#actual")
    page.press("#split", "Home" if side == "after" else "End")
    wait_until_loaded(page)
    screenshot = page.screenshot(clip=get_picture_box(page), style="#split { opacity: 0 }")
    return read_pixels(screenshot)


def send_touches(page, *positions):
    """A gesture through `positions`, each a list of one (x, y) for each finger."""
    session = page.context.new_cdp_session(page)
    for index, points in enumerate([*np.linspace(*positions, 8).tolist(), []]):
        event_type = "touchMove" if index else "touchStart"
        touch_points = [{"x": x, "y": y} for x, y in points]
        event = {"type": event_type if points else "touchEnd", "touchPoints": touch_points}
        session.send("Input.dispatchTouchEvent", event)


@on_all_devices
def test_both_sides_show_exact_pixels(page, sweep_directory):
    assert (capture_picture(page) == read_pixels(sweep_directory / "photo.k8.png")).all()
    assert (capture_picture(page, "before") == make_photo()).all()
    assert page.locator("#palette i").count() == 8
    assert page.is_hidden("#notice")
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_error_map(page, sweep_directory):
    page.click("#actual")
    page.check("#errors")
    errors = compute_abs_difference(make_photo(), read_pixels(sweep_directory / "photo.k8.png"))
    displayed = read_pixels(page.screenshot(clip=get_picture_box(page)))
    assert compute_abs_difference(displayed, np.minimum(8 * errors, 255)).max() <= 8


@pytest.mark.parametrize(
    ("device", "series_index", "name"),
    [("desktop", 0, "photo.k8.png"), ("phone", 1, "photo.r8.svdz")],
)
def test_download_and_copied_command_give_the_same_bytes(
    page, cli, photo_png, sweep_directory, series_index, name
):
    page.select_option("#series", index=series_index)
    page.fill("#k", "1")
    expected = (sweep_directory / name).read_bytes()
    link = page.locator("#downloads a").first
    assert link.inner_text() == f"Download {name} ({page.inner_text('#size')})"
    with page.expect_download() as download:
        link.click()
    assert download.value.suggested_filename == name
    assert download.value.path().read_bytes() == expected
    assert page.is_visible("#svdz-note") == name.endswith(".svdz")
    assert ("photo.r8.png" in page.inner_text("#downloads")) == name.endswith(".svdz")

    page.context.grant_permissions(["clipboard-read"])
    page.click("#copy")
    page.wait_for_selector("#copy:text('Copied')")
    command = page.evaluate("navigator.clipboard.readText()")
    assert "--keep-metadata" in command
    cli(*shlex.split(command)[1:])
    assert Path(name).read_bytes() == expected


def test_page_has_no_absolute_path(sweep_directory):
    assert sweep_directory.name not in (sweep_directory / "report.html").read_text("utf-8")


@on_all_devices
def test_chart_and_table_select_a_result(page):
    page.locator("#chart .point", has_text="rank 2:").click()
    assert page.inner_text("#title") == "rank 2"
    assert page.is_visible("#spectrum")
    page.click("#results td:has-text('32 colors')")
    assert page.inner_text("#title") == "32 colors"


def test_table_sorts_in_both_directions(page):
    def read_psnr_column():
        return list(map(float, page.locator("#results td:nth-child(4)").all_inner_texts()))

    page.click("#results th:has-text('PSNR') button")
    ascending = read_psnr_column()
    page.click("#results th:has-text('PSNR') button")
    assert len(ascending) == 6
    assert ascending == sorted(ascending) == read_psnr_column()[::-1]


@on_all_devices
def test_each_method_keeps_its_k_after_navigating_back(page, sweep_directory):
    page.select_option("#series", index=1)
    page.fill("#k", "0")
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("#series"), page.input_value("#k")) == ("SVD rank K", "0")
    assert (capture_picture(page) == read_pixels(sweep_directory / "photo.r2.png")).all()
    page.select_option("#series", index=0)
    assert page.inner_text("#title") == "8 colors"
    page.keyboard.press("]")
    assert page.inner_text("#title") == "32 colors"


@on_all_devices
def test_zoom_steps_include_actual_size_and_keep_the_position(open_page):
    photo = np.tile(make_photo(100, 160), (7, 10, 1))
    page = open_page(ic.compare(photo, [photo]).save("page.html"))
    viewer = page.locator("#viewer").bounding_box()

    def get_center_fraction():
        box = get_picture_box(page)
        return (viewer["x"] + viewer["width"] / 2 - box["x"]) / box["width"]

    margins = [viewer[side] - get_picture_box(page)[side] for side in ("width", "height")]
    assert min(margins) == pytest.approx(0, abs=1)
    labels = []
    for _ in range(4):
        page.click("#zoom-in")
        labels.append(page.inner_text("#zoom"))
    assert "100%" in labels
    for _ in range(3):
        page.press("#viewer", "ArrowRight")
    center_fraction = get_center_fraction()
    page.click("#actual")
    assert get_picture_box(page)["width"] == 1600
    assert get_center_fraction() == pytest.approx(center_fraction, abs=0.002)
    assert center_fraction > 0.51


@pytest.mark.parametrize("device", ["phone"])
def test_pinch_zooms_and_a_swipe_scrolls_only_at_fit(page):
    fitted_width = get_picture_box(page)["width"]
    y = get_picture_box(page)["y"] + 150
    send_touches(page, [(60, y), (120, y)], [(20, y), (200, y)])
    assert get_picture_box(page)["width"] == pytest.approx(3 * fitted_width, rel=0.02)
    top = get_picture_box(page)["y"]
    send_touches(page, [(60, y)], [(60, y - 80)])
    assert get_picture_box(page)["y"] == pytest.approx(top - 80, abs=2)
    assert page.evaluate("scrollY") == 0
    page.click("#fit")
    send_touches(page, [(60, y)], [(60, y - 120)])
    page.wait_for_function("scrollY > 50")
    assert page.get_attribute("#split", "aria-valuenow") == "50"


def test_dragging_moves_the_split(page):
    viewer = page.locator("#viewer").bounding_box()
    page.hover("#split")
    page.mouse.down()
    page.mouse.move(viewer["x"] + viewer["width"] / 4, 300)
    page.mouse.up()
    assert page.get_attribute("#split", "aria-valuenow") == "25"


@on_all_devices
def test_backgrounds_and_transparent_swatch(open_page):
    page = open_page(ic.sweep(make_rgba_image(), "kmeans", 8).save("out") / "report.html")
    for name, expected in {"checkerboard": [204, 255], "white": [255], "black": [0]}.items():
        page.click(f"#backgrounds [value={name}]")
        assert np.unique(capture_picture(page)[:4]).tolist() == expected
    swatch = read_pixels(page.locator("#palette i[title='#00000000']").screenshot())
    assert {204, 255} <= set(swatch[3:-3, 3:-3].ravel())


@on_all_devices
def test_large_sweep_loads_its_files_and_reports_when_they_are_missing(open_page, monkeypatch):
    monkeypatch.setattr(page_module, "_MAX_EMBEDDED_PIXELS", 1000)
    ic.sweep(save_image(make_photo(), "a #1%.png"), "svd", 8).save("out")
    page = open_page("out/report.html")
    assert (capture_picture(page) == np.asarray(ic.decode("out/a #1%.r8.svdz"))).all()
    assert (capture_picture(page, "before") == make_photo()).all()
    assert page.is_hidden("#notice")
    assert page.locator("#downloads a[href]").count() == 2

    moved_page = open_page(shutil.move("out/report.html", "moved.html"))
    assert ic.psnr(capture_picture(moved_page), "out/a #1%.r8.svdz") > 25
    assert "not true pixels" in moved_page.inner_text("#notice")
    assert moved_page.locator("#downloads a[href]").count() == 0


@on_all_devices
def test_reference_is_named_and_shown(open_page, photo_png):
    sweep = ic.sweep(add_noise(make_photo(), 20), "svd", [4, 8], reference=photo_png)
    page = open_page(sweep.save("out") / "report.html")
    assert "photo.png" in page.inner_text("#reference")
    page.select_option("#baseline", index=1)
    assert (capture_picture(page, "before") == make_photo()).all()


@on_all_devices
def test_animation_plays(open_page):
    first, second = (Image.new("RGB", (40, 30), color) for color in ("red", "blue"))
    first.save("animation.gif", save_all=True, append_images=[second], duration=130, loop=0)
    page = open_page(ic.sweep("animation.gif", k=4).save("out") / "report.html")
    for side in ("before", "after"):
        red_values = set()
        for _ in range(40):
            red_values.add(capture_picture(page, side)[15, 20, 0])
            if len(red_values) == 2:
                break
        assert red_values == {0, 255}


@pytest.mark.parametrize(
    ("max_embedded_pixels", "file_count"), [(10**6, 1), (1000, 3)], ids=["embedded", "linked"]
)
def test_compare_page(open_page, cli, photo_png, monkeypatch, max_embedded_pixels, file_count):
    monkeypatch.setattr(page_module, "_MAX_EMBEDDED_PIXELS", max_embedded_pixels)
    noisy = add_noise(make_photo(), 10)
    cli("compare", photo_png, save_image(noisy, "noisy.tif"), "-o", "out/x.html")
    assert len(list_files("out")) == file_count
    page = open_page("out/x.html")
    assert (capture_picture(page) == noisy).all()
    assert f"{ic.psnr(photo_png, noisy):.2f} dB" in page.inner_text("#scores")


@pytest.mark.skipif(os.name == "nt", reason="Windows does not allow this file name")
def test_file_name_is_escaped(open_page):
    path = save_image(make_photo(), "<b>x<img src=y><!--<script>.png")
    page = open_page(ic.sweep(path, "kmeans", 4).save("out") / "report.html")
    assert page.inner_text("h1") == path.name
    assert path.stem in page.inner_text("#downloads")
    assert page.locator("b").count() == 0
