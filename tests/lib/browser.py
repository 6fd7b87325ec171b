# SPDX-License-Identifier: MIT
"""A headless browser on the dashboard. It reaches only loopback."""
import contextlib
import os
import shutil
import urllib.parse

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.firefox.service import Service as FirefoxService

from guest import cache
from lib.place import PATIENCE
from lib.system import Resource, new_folder, run

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--disable-dev-shm-usage", "--window-size=1280,1000",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


class Browser(Resource):
    """The page redraws itself, so everything is read in one script, never through elements."""

    def __init__(self):
        super().__init__()
        self.downloads = new_folder()
        self.driver = self.start()
        self.callback(self.driver.quit)
        self.driver.set_script_timeout(PATIENCE)
        self.script = self.driver.execute_script

    def start(self):
        options = webdriver.ChromeOptions()
        options.add_experimental_option("prefs",
                                        {"download.default_directory": str(self.downloads)})
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS + [f"--user-data-dir={new_folder()}"]:
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
        return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)

    def open(self, web, **route):
        self.leave()
        self.driver.get(web.url + "#" + urllib.parse.urlencode(route))
        self.wait_for_element()

    def leave(self):
        self.driver.get("about:blank")
        self.complaints()

    def go(self, **route):
        """Moves to another view without loading the page again."""
        self.settle("location.hash = arguments[0]", urllib.parse.urlencode(route))

    def settle(self, action="", *arguments):
        """Runs a script, and waits until a refresh that began after it has ended."""
        self.script(f"""const address = location.href;
            {action};
            document.querySelector('main').ariaBusy = true;
            if (location.href === address) dispatchEvent(new Event('hashchange'))""", *arguments)
        self.wait_for_element()

    def wait_for_element(self, selector="main[aria-busy=false]"):
        self.script("""const selector = arguments[0];
            return new Promise(function look(done) {
              if (document.querySelector(selector)) done();
              else setTimeout(look, 20, done);
            })""", selector)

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

    def states(self):
        """{title: what it shows} of every panel, hidden ones too."""
        return dict(self.script("return [...document.querySelectorAll('main section')]"
                                ".map(panel => [panel.ariaLabel, panel.dataset.state])"))

    def row(self, title, column, value):
        return next(row for row in self.table(title) if row[column] == str(value))

    def chain(self):
        """The lines of each box of the first finding that is open, by its heading."""
        boxes = self.script("return [...document.querySelector('details[open] .chain').children]"
                            ".map(box => box.innerText.split('\\n'))")
        return {role: lines for role, *lines in boxes}

    def table(self, title):
        """A {column: text} for each row."""
        head, *rows = self.script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".map(row => [...row.cells].map(cell => cell.textContent))",
            f'section[aria-label="{title}"] tr') or [[]]
        return [dict(zip(head, row)) for row in rows]

    def click(self, text):
        """Clicks the first link or button with this text, and waits for what it leads to."""
        self.settle("[...document.querySelectorAll('a, button')]"
                    ".find(control => control.textContent === arguments[0]).click()", text)

    def find(self, title, selector):
        """A refresh keeps the elements of a panel, but another view does not."""
        return self.driver.find_element("css selector", f'section[aria-label="{title}"] {selector}')

    def actions(self):
        return webdriver.ActionChains(self.driver)

    def press(self, *names, shift=False):
        actions = self.actions().key_down(Keys.SHIFT) if shift else self.actions()
        actions.send_keys(*(getattr(Keys, name) for name in names)).key_up(Keys.SHIFT).perform()

    def devtools(self, command, **params):
        return self.driver.execute_cdp_cmd(command, params)

    @contextlib.contextmanager
    def emulating(self, name, undone, **params):
        self.devtools(f"Emulation.{name}", **params)
        try:
            yield
        finally:
            self.devtools(f"Emulation.{name}", **undone)

    def as_phone(self):
        return self.emulating("setDeviceMetricsOverride",
                              dict(width=0, height=0, deviceScaleFactor=0, mobile=False),
                              width=390, height=800, deviceScaleFactor=1, mobile=True)

    def in_the_dark(self):
        return self.emulating("setEmulatedMedia", {"features": []},
                              features=[{"name": "prefers-color-scheme", "value": "dark"}])

    def drag(self, title, first, last):
        """Drags the mouse across a chart, between two shares of its width."""
        chart = self.find(title, ".chart")
        start, end = (round((share - 0.5) * chart.size["width"]) for share in (first, last))
        (self.actions().move_to_element_with_offset(chart, start, 0)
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

    def hatching(self, title, share):
        """The brightest pixel of a chart's middle, at a share of its width; 0 for none."""
        return self.script("""
            const canvas = document.querySelector(arguments[0]);
            const { data } = canvas.getContext('2d')
              .getImageData(arguments[1] * canvas.width, 30, 10, 10);
            let most = 0;
            for (let i = 0; i < data.length; i += 4) {
              if (data[i + 3] > 100) most = Math.max(most, (data[i] + data[i + 2]) / 2);
            }
            return most""", f'section[aria-label="{title}"] canvas', share)


class Firefox(Browser):
    """Debian has no geckodriver, so that comes from PATH or from conda-forge."""

    def start(self):
        root = cache.cached("firefox-esr", lambda folder: cache.fetch(
            {"firefox-esr", *cache.missing_on_host(["firefox-esr"])}, folder))
        geckodriver = shutil.which("geckodriver") or cache.cached("geckodriver", lambda folder: run(
            "micromamba", "create", "-y", "-p", folder / "env", "-c", "conda-forge", "geckodriver",
            timeout=600)) / "env/bin/geckodriver"
        options = webdriver.FirefoxOptions()
        options.binary_location = str(root / "usr/lib/firefox-esr/firefox-esr")
        options.add_argument("--headless")
        for name, value in {"network.dns.disabled": True, "network.proxy.type": 0,
                            "toolkit.telemetry.enabled": False}.items():
            options.set_preference(name, value)
        libraries = ":".join(map(str, root.glob("usr/lib/*-linux-*")))
        driver = webdriver.Firefox(options=options, service=FirefoxService(
            str(geckodriver), log_path=os.devnull,
            env={**os.environ, "HOME": str(new_folder()), "LD_LIBRARY_PATH": libraries}))
        driver.set_window_size(1280, 1000)
        return driver

    def complaints(self):
        """Its driver has no log. A script error leaves its panel in the state `failed`."""
        return [title for title, state in self.states().items() if state == "failed"]
