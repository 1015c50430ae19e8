"""Headless Chromium, for pages that need their scripts."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from loadtest.harness.processes import wait_until

FLAGS = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
         "disable-component-update", "disable-sync",
         "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"]


@dataclass
class Fetched:
    url: str
    type: str
    outcome: str
    protocol: str

    @property
    def waited(self) -> bool:
        return self.outcome not in ("HIT", "EARLY", "STALE")


class Tab:
    def __init__(self, driver: webdriver.Chrome, site: str) -> None:
        self.driver, self._site = driver, site

    def start_afresh(self) -> None:
        """Becomes a new visitor."""
        self.driver.get("about:blank")
        for command in ("Network.clearBrowserCookies", "Network.clearBrowserCache"):
            self.driver.execute_cdp_cmd(command, {})
        self.fetched()

    def open(self, target: str) -> None:
        self.driver.get(self._site + target)

    def text(self) -> str:
        return str(self.driver.execute_script("return document.body?.innerText ?? ''"))

    def wait_for(self, script: str) -> None:
        wait_until(lambda: self.driver.execute_script(f"return Boolean({script})"), script, 20)

    def follow(self, link: str) -> None:
        self.driver.find_element(By.LINK_TEXT, link).click()

    def submit(self, **fields: str) -> None:
        for name, value in fields.items():
            self.driver.find_element(By.NAME, name).send_keys(value)
        self.driver.find_element(By.TAG_NAME, "button").click()

    def fetched(self) -> list[Fetched]:
        """The answers that have come since the last call."""
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        answers = [event["params"]["response"] for event in events if event["method"] == "Network.responseReceived"]
        return [Fetched(answer["url"], answer["mimeType"], answer["headers"].get("X-Cache", ""),
                        answer.get("protocol", "")) for answer in answers]


@contextmanager
def chromium(site: str, *flags: str) -> Iterator[Tab]:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"performance": "ALL"})
    for flag in FLAGS + list(flags) + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield Tab(driver, site)
