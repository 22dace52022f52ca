"""Drives the daemon's page in Chromium."""

import os
from contextlib import contextmanager

from harness import need
from servers import program, wait_until

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--window-size=1100,700",
    "--force-prefers-reduced-motion",
    "--disable-smooth-scrolling",
]


@contextmanager
def chromium():
    webdriver = need("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    # Chromium's own services then have nowhere to go.
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    # With the driver's path given, Selenium fetches nothing.
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as driver:
        yield driver


class Page:
    def __init__(self, driver, folder):
        self.driver, self.folder = driver, folder
        (folder / "saved").mkdir(exist_ok=True)
        self.tell(
            "Browser.setDownloadBehavior", behavior="allow", downloadPath=str(folder / "saved")
        )

    def tell(self, command, **arguments):
        return self.driver.execute_cdp_cmd(command, arguments)

    def script(self, text, *arguments):
        return self.driver.execute_script(text, *arguments)

    def open(self, daemon, token=None):
        self.driver.get(daemon.url)
        if token or daemon.token:
            self.wait_for("#token").send_keys(token or daemon.token, "\n")
        self.wait_for("#pick")

    def texts(self, selector):
        """Of the elements that are shown."""
        return self.script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter(it => it.checkVisibility()).map(it => it.innerText ?? it.textContent)",
            selector,
        )

    def wait_for(self, selector, text=""):
        """Gives the first such element that is shown and has the text."""
        found = []

        def look():
            found[:] = self.script(
                "return [...document.querySelectorAll(arguments[0])]"
                ".filter(it => it.checkVisibility() && it.textContent.includes(arguments[1]))",
                selector,
                text,
            )
            return found

        wait_until(look, f"{selector} with '{text}'")
        return found[0]

    def click(self, selector, text=""):
        self.wait_for(selector, text).click()

    def choose(self, selector, value):
        self.wait_for(selector).find_element("css selector", f'option[value="{value}"]').click()

    def pick(self, name, content=None):
        if content is not None:
            self.folder.write(name, content)
        self.driver.find_element("id", "file").send_keys(str(self.folder / name))
        self.wait_for("#file-name", name)

    def rows(self):
        """The first rows, once they are read. What stands for a value, such as null, is in «»."""
        self.wait_for("#preview:not(.stale)")
        return self.script(
            """const spelt = (node) => node.nodeType === Node.TEXT_NODE ? node.data
                 : node.matches('.mark') ? `«${node.textContent}»`
                 : [...node.childNodes].map(spelt).join('');
               return [...document.querySelectorAll('tbody tr')]
                 .map(row => [...row.cells].map(spelt))"""
        )

    def types(self):
        self.rows()
        return self.script("return [...document.querySelectorAll('th select')].map(it => it.value)")

    def download(self, format_name):
        self.click(f'#formats label:has([value="{format_name}"])')
        self.click("#download")

    def saved(self, name):
        """The path of a download within the folder, once it is complete."""
        path = self.folder / "saved" / name
        wait_until(lambda: path.exists() and path.stat().st_size, f"the download of {name}")
        return f"saved/{name}"

    def complaints(self):
        """Exceptions and breaches of the policy. An HTTP status is the page's to show."""
        return [each for each in self.driver.get_log("browser") if each["source"] != "network"]
