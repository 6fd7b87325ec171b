# SPDX-License-Identifier: MIT
"""Headless Chromium on the dashboard. It can resolve no name, so it reaches only loopback."""
import os
import shutil
import urllib.parse

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from lib.system import Resource, new_folder, wait_for

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--disable-dev-shm-usage", "--window-size=1280,1000",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


class Browser(Resource):
    """The page redraws itself, so everything is read in one script, never through elements."""

    def __init__(self):
        super().__init__()
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS + [f"--user-data-dir={new_folder()}"]:
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")),
                                       options=options)
        self.callback(self.driver.quit)
        self.script = self.driver.execute_script

    def open(self, web, **route):
        self.driver.get("about:blank")
        self.complaints()
        self.driver.get(web.url + "#" + urllib.parse.urlencode(route))
        self.settle()

    def go(self, **route):
        """Moves to another view without loading the page again."""
        self.script("location.hash = arguments[0]", urllib.parse.urlencode(route))
        self.settle()

    def settle(self):
        """Waits until a refresh that began after this call has ended."""
        self.script("window.dispatchEvent(new Event('hashchange'))")
        wait_for(lambda: self.script("return document.querySelector('[aria-busy=false]') !== null"),
                 "the page to draw")

    def route(self):
        return dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(self.driver.current_url).fragment))

    def complaints(self):
        """Script errors, policy violations and failed requests since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def text(self, selector="body"):
        return self.script("return [...document.querySelectorAll(arguments[0])]"
                           ".filter(found => found.checkVisibility())"
                           ".map(found => found.innerText).join('\\n')", selector)

    def panel(self, title):
        return self.text(f'section[aria-label="{title}"]')

    def table(self, title):
        """A {column: text} for each row."""
        head, *rows = self.script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".map(row => [...row.cells].map(cell => cell.textContent))",
            f'section[aria-label="{title}"] tr') or [[]]
        return [dict(zip(head, row)) for row in rows]

    def click(self, text):
        """Clicks the first link or button with this text, and waits for what it leads to."""
        self.script("[...document.querySelectorAll('a, button')]"
                    ".find(control => control.textContent === arguments[0]).click()", text)
        self.settle()

    def drag(self, title, first, last):
        """Drags the mouse across a chart, between two shares of its width."""
        chart = self.driver.find_element("css selector", f'section[aria-label="{title}"] .chart')
        start, end = (round((share - 0.5) * chart.size["width"]) for share in (first, last))
        (webdriver.ActionChains(self.driver).move_to_element_with_offset(chart, start, 0)
         .click_and_hold().move_to_element_with_offset(chart, end, 0).release().perform())

    def coloured_pixels(self, title):
        """How much of a chart is drawn in something other than the greys of its axes."""
        return self.script("""
            let count = 0;
            for (const canvas of document.querySelectorAll(arguments[0])) {
              const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, 999);
              for (let i = 0; i < data.length; i += 4) {
                count += data[i + 3] > 200 && Math.abs(data[i] - data[i + 2]) > 30;
              }
            }
            return count""", f'section[aria-label="{title}"] canvas')
