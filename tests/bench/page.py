# SPDX-License-Identifier: MIT
"""How long the web page takes to draw 30 days, in seconds: page.py [ARCHIVE]. Prints JSON.

Without a folder it makes one: 200 series that are busy all month, with eight findings an hour.
"""
import json
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from lib.browser import Browser  # noqa: E402
from lib.dashboards import Web  # noqa: E402
from lib.place import BIN  # noqa: E402
from lib.system import new_folder, remove_scratch  # noqa: E402

DRAWN = "main[aria-busy=false]"


def seconds_until(browser, archive, view, *selectors):
    """Each time with a new server, which has read nothing yet."""
    with Web("/nonexistent/iolens.sock", "--from", archive) as web:
        browser.leave()
        start, times = time.perf_counter(), []
        browser.driver.get(f"{web.url}#view={view}&window={30 * 86400}")
        for selector in selectors:
            browser.wait_for_element(selector)
            times.append(time.perf_counter() - start)
        states = browser.states()
        assert states and "failed" not in states.values(), browser.text()
        return times


def measure(archive):
    with Browser() as browser:
        browser.driver.set_script_timeout(600)
        first, whole = seconds_until(browser, archive, "findings", ".timeline", DRAWN)
        [overview] = seconds_until(browser, archive, "overview", DRAWN)
    return {"timeline": first, "timeline_whole": whole, "overview": overview}


def new_archive():
    folder = new_folder()
    subprocess.run([BIN / "bench_archive", folder, "200", "718"], stdout=subprocess.DEVNULL,
                   check=True)
    return folder


if __name__ == "__main__":
    try:
        print(json.dumps(measure(sys.argv[1] if sys.argv[1:] else new_archive())))
    finally:
        remove_scratch()
