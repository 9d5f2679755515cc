"""Uses the page of examples/browser as a visitor would, in headless Chromium."""

import base64
import functools
import http.server
import shutil
import tempfile
import threading
import unittest
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

BUILD = Path(__file__).resolve().parents[2] / "build" / "wasm"
INVITATION = "Pick or draw a picture"
PATIENCE_SECONDS = 60

# A sample as a shop would show it: larger, not square, and in colour on white.
MAKE_PHOTO = """
const context = Object.assign(document.createElement("canvas"), {width: 400, height: 560})
  .getContext("2d");
context.fillRect(0, 0, 400, 560);
context.drawImage(document.querySelector(`img[alt=${arguments[0]}]`), -80, 0, 560, 560);
for (const [blend, colour] of [["difference", "white"], ["screen", "#003"]]) {
  Object.assign(context, {globalCompositeOperation: blend, fillStyle: colour});
  context.fillRect(0, 0, 400, 560);
}
return context.canvas.toDataURL("image/jpeg").split(",")[1];
"""


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


class Page(unittest.TestCase):
    def setUp(self) -> None:
        self.site = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copytree(BUILD / "browser", self.site, dirs_exist_ok=True)
        handler = functools.partial(QuietHandler, directory=str(self.site))
        server = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.shutdown)
        self.address = f"http://127.0.0.1:{server.server_port}/"

        options = webdriver.ChromeOptions()
        # Chromium's sandbox refuses to start as root, as in a container.
        for flag in ("--headless", "--no-sandbox", "--window-size=900,860"):
            options.add_argument(flag)
        service = Service("/usr/bin/chromedriver")
        self.browser = self.enterContext(webdriver.Chrome(service=service, options=options))

    def visit(self) -> None:
        self.browser.get(self.address)
        self.expect_answer(INVITATION)

    def answer(self) -> str:
        return str(self.browser.find_element(By.ID, "answer").text)

    def expect_answer(self, start: str) -> None:
        wait = WebDriverWait(self.browser, PATIENCE_SECONDS, poll_frequency=0.05)
        wait.until(lambda _: self.answer().startswith(start), f"the page never said {start!r}")

    def percentages(self) -> list[int]:
        outputs = self.browser.find_elements(By.TAG_NAME, "output")
        return [int(output.text.removesuffix(" %")) for output in outputs]

    def click(self, selector: str) -> None:
        self.browser.find_element(By.CSS_SELECTOR, selector).click()

    def open_file(self, name: str, content: bytes) -> None:
        (self.site / name).write_bytes(content)
        self.browser.find_element(By.ID, "file").send_keys(str(self.site / name))

    def draw(self, *points: tuple[int, int]) -> None:
        """The points are measured from the pad's centre."""
        pad = self.browser.find_element(By.ID, "pad")
        mouse = webdriver.ActionChains(self.browser, duration=0)
        mouse.move_to_element_with_offset(pad, *points[0]).click_and_hold()
        for point in points[1:]:
            mouse.move_to_element_with_offset(pad, *point)
        mouse.release().perform()

    def test_names_the_samples(self) -> None:
        self.visit()
        # Shirts, pullovers and coats are left out, since LeNet often takes one for another.
        for name in ("T-shirt", "Trouser", "Dress", "Sandal", "Sneaker", "Bag", "Boot"):
            self.click(f"button[title={name}]")
            self.expect_answer(name)
            self.assertAlmostEqual(sum(self.percentages()), 100, delta=5)
        self.assertEqual(self.browser.get_log("browser"), [])

    def test_names_a_drawing_and_clears_it(self) -> None:
        self.visit()
        self.draw((-30, 125), (-30, -125), (0, -125), (0, -60), (0, -125), (30, -125), (30, 125))
        self.expect_answer("Trouser")
        self.browser.save_screenshot(str(BUILD / "screenshot.png"))
        self.click("#clear")
        self.expect_answer(INVITATION)
        self.assertEqual(self.percentages(), [0] * 10)

    def test_names_a_photo_on_white(self) -> None:
        self.visit()
        photo = self.browser.execute_script(MAKE_PHOTO, "Trouser")
        self.open_file("photo.jpg", base64.b64decode(photo))
        self.expect_answer("Trouser")

    def test_refuses_a_file_that_is_no_picture(self) -> None:
        self.visit()
        self.open_file("notes.png", b"not a picture")
        self.expect_answer("notes.png is not a picture")

    def test_says_when_the_network_is_missing(self) -> None:
        (self.site / "classifier.wasm").unlink()
        self.browser.get(self.address)
        self.expect_answer("The network could not be loaded")


if __name__ == "__main__":
    unittest.main()
