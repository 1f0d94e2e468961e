import shutil

import numpy as np
import pytest

import scenegaze as sg
from benchmarks.crowd import Site

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

# A simulated rater, who sees only the screen: the brighter the patch, the more meaningful.
LOOK = """image => {
  const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
  canvas.drawImage(image, 0, 0);
  const { data } = canvas.getImageData(0, 0, image.naturalWidth, image.naturalHeight);
  const reds = data.filter((_, i) => i % 4 === 0 && data[i + 3]);
  const mean = reds.reduce((sum, red) => sum + red, 0) / reds.length;
  return new Set(reds).size === 1 ? 1 : Math.ceil(mean / 43);
}"""


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")
def test_a_whole_job_in_chromium_makes_a_map(tmp_path):
    from playwright.sync_api import expect, sync_playwright

    ramp = np.tile(np.linspace(0, 255, 120).astype(np.uint8), (90, 1))
    scene, folder = sg.Stimulus.of(ramp, name="ramp"), tmp_path / "patches"
    sg.meaning.cut([scene], folder, grid=sg.meaning.Grid((45, 101), (30, 60), "px"))
    (folder / "task.toml").write_text(
        'catch_per_job = 2\ncompletion_code = "C0DE"\ncompletion_url = "https://example.org/done"'
    )
    with Site(folder) as site, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(has_touch=True)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(site.url)
        page.get_by_label("Your participant ID").fill("Worker1 ")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="I agree to take part").click()
        page.get_by_role("button", name="Start").click()
        for position in range(18):
            if position == 7:
                page.goto(f"{site.url}?STUDY_ID=9&PROLIFIC_PID=worker1")
            expect(page.locator("#count")).to_have_text(f"{position + 1} of 18", timeout=30_000)
            rating = page.locator("#stage img").evaluate(LOOK)
            button = page.locator(f"#scale button[value='{rating}']")
            if position == 12:
                site.kill()
            if position % 3 == 0:
                page.keyboard.press(str(rating))
            else:
                button.tap() if position % 3 == 1 else button.click()
            if position == 12:
                expect(page.get_by_role("alert")).to_be_visible()
                site.start()
            expect(page.locator("#count:visible", has_text=f"{position + 1} of 18")).to_have_count(
                0, timeout=30_000
            )
        expect(page.locator("#code")).to_have_text("C0DE")
        expect(page.get_by_role("link")).to_have_attribute("href", "https://example.org/done")
        assert not errors
    maps = sg.meaning.build([scene], folder, folder, raters_per_patch=1)
    assert maps.ratings.raters.select("n_ratings", "n_catch", "kept").rows() == [(16, 2, True)]
    assert np.corrcoef(maps["ramp"].values.ravel(), ramp.ravel())[0, 1] > 0.95
