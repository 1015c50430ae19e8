"""The dashboard in headless Chromium. Screenshots go to build/screenshots."""

import asyncio
import os
import random
import shutil
import threading
import unittest
from contextlib import ExitStack

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from loadtest.harness.client import get
from loadtest.harness.processes import ROOT, free_port, herdless, wait_until
from loadtest.harness.slow_origin import SlowOrigin
from loadtest.harness.traffic import ROUTES, one_visit

MARKUP = "/<img/src=x/onerror=document.title='run'>\"'<script>document.title='run'</script>"


class Dashboard(unittest.TestCase):
    def setUp(self):
        self.stack = self.enterContext(ExitStack())
        self.origin = SlowOrigin(lambda _: 0.3, workers=64)
        threading.Thread(target=asyncio.run, args=[self.serve()], daemon=True).start()
        wait_until(lambda: self.origin.port, "the origin")
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                     "disable-component-update", "disable-sync", "hide-scrollbars"]:
            options.add_argument(f"--{flag}")
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        self.browser = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        self.addCleanup(self.browser.quit)

    async def serve(self):
        async with self.origin.serving():
            await asyncio.sleep(300)

    def start(self, **admin):
        port = free_port()
        self.proxy = self.stack.enter_context(herdless({
            "origin": self.origin.url, "defaults": {"ttl": 30}, "routes": ROUTES,
            "admin": {"listen": port, **admin}}, admin_port=port))
        self.browser.get(f"http://127.0.0.1:{port}/")

    def await_text(self, element, text):
        WebDriverWait(self.browser, 20).until(lambda _: text in self.browser.find_element(By.ID, element).text)

    def photograph(self, state):
        folder = ROOT / "build" / "screenshots"
        folder.mkdir(exist_ok=True)
        for scheme in ("light", "dark"):
            self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                         {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
            for shape, width, height in (("wide", 1200, 1050), ("narrow", 380, 2200)):
                self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
                    "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
                self.assertLessEqual(self.browser.execute_script("return document.documentElement.scrollWidth"), width)
                self.browser.save_screenshot(str(folder / f"{state}-{scheme}-{shape}.png"))

    async def traffic(self, seconds):
        chance = random.Random(1)
        async with asyncio.TaskGroup() as visits:
            for _ in range(seconds * 100):
                visits.create_task(one_visit(self.proxy.port, chance, "example.com"))
                await asyncio.sleep(chance.expovariate(100))

    def test_it_shows_traffic_and_why_pages_are_not_cached(self):
        self.start()
        self.await_text("reasons", "No request has gone uncached")
        self.photograph("empty")
        asyncio.run(self.traffic(15))
        for text in ("cookie theme", "session: [PUT THEIR NAMES HERE]", "Unsafe if", "http://example.com/account"):
            self.await_text("reasons", text)
        self.await_text("pages", "http://example.com/news/1")
        self.await_text("routes", "/news/*")
        self.photograph("busy")
        self.assertNotIn("dark", self.browser.find_element(By.TAG_NAME, "body").text)
        loaded = self.browser.execute_script("return performance.getEntriesByType('resource').map((r) => r.name)")
        self.assertEqual([name for name in loaded if not name.startswith(self.browser.current_url)], [])
        self.assertEqual(self.browser.get_log("browser"), [])

    def test_markup_in_urls_and_cookie_names_stays_text(self):
        self.start()
        for lines in [[]] * 200 + [["Cookie: <b>name=1"]]:
            asyncio.run(get(self.proxy.port, MARKUP + "x" * 300, lines))
        self.await_text("pages", MARKUP)
        self.await_text("reasons", "<b>name")
        self.photograph("markup")
        self.assertEqual(self.browser.find_elements(By.CSS_SELECTOR, "main img, main script"), [])
        self.assertEqual(self.browser.title, "herdless")

    def test_with_a_token_it_signs_in_and_looks_up_refreshes_and_purges(self):
        self.start(token="sesame")
        self.await_text("status", "sign in")
        self.browser.find_element(By.ID, "token").send_keys("sesame\n")
        self.await_text("tiles", "Pages stored")
        self.browser.find_element(By.ID, "url").send_keys("http://site.test/a?b=1&c=2")
        for action, result in (("refresh", '"stored": true'), ("entry", "delta_seconds"), ("purge", '"purged": 1')):
            self.browser.find_element(By.CSS_SELECTOR, f"button[value={action}]").click()
            self.await_text("result", result)
