"""The dashboard in headless Chromium. Screenshots go to build/screenshots."""

import asyncio
import json
import random
import signal
import socket
import threading
import time
import unittest
from contextlib import ExitStack
from pathlib import Path

from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from loadtest.harness import site
from loadtest.harness.chromium import chromium
from loadtest.harness.client import get
from loadtest.harness.processes import ROOT, free_port, herdless, redis, scratch_folder, wait_until
from loadtest.harness.traffic import ROUTES, one_visit

MARKUP = "/<img/src=x/onerror=document.title='run'>\"'<script>document.title='run'</script>"


class App:
    def __init__(self):
        self.port = 0
        self.trouble = None
        self.lines = []
        threading.Thread(target=asyncio.run, args=[self.serve()], daemon=True).start()
        wait_until(lambda: self.port, "the origin")

    async def serve(self):
        async with site.serving(self.answer) as self.port:
            await asyncio.sleep(120)

    async def answer(self, request):
        while self.trouble == "hangs":
            await asyncio.sleep(0.05)
        await asyncio.sleep(2 if request.target == "/slow" else 0.1 if "example" in request.headers["host"] else 0)
        return site.Reply(502 if self.trouble == "errors" else 200, ["Content-Type: text/html", *self.lines], b"a page")


class Dashboard(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = cls.enterClassContext(chromium("", "hide-scrollbars")).driver

    def setUp(self):
        self.app = App()
        self.stack = self.enterContext(ExitStack())
        self.addCleanup(self.browser.get, "about:blank")
        self.admin_port = free_port()
        self.resize(1200, 1000)

    def start(self, token=None, opens=True, **config):
        admin = {"listen": self.admin_port, **({"token": token} if token else {})}
        self.proxy = self.stack.enter_context(herdless(
            {"origin": f"http://127.0.0.1:{self.app.port}", "defaults": {"ttl": 30}, "admin": admin, **config},
            admin_port=self.admin_port))
        if opens:
            self.browser.get_log("browser")
            self.browser.get(f"http://127.0.0.1:{self.admin_port}/")

    def open(self):
        self.browser.get(f"http://127.0.0.1:{self.admin_port}/")
        self.await_text("tiles", "Pages")

    def visit(self, target="/", lines=(), patience=30, host="site.test"):
        return asyncio.run(get(self.proxy.port, target, lines, patience, host))

    def use_tool(self, typed, action, result):
        box = self.browser.find_element(By.ID, "url")
        box.clear()
        box.send_keys(typed)
        self.click(f"button[value={action}]")
        self.await_text("result", result)

    def results_in(self, colour):
        return " ".join(each.text for each in self.browser.find_elements(By.CSS_SELECTOR, f"#result .{colour}"))

    def sign_in(self, token):
        self.until(self.browser.find_element(By.ID, "token").is_displayed)
        self.browser.find_element(By.ID, "token").send_keys(token + "\n")

    def text(self, element):
        return self.browser.find_element(By.ID, element).text

    def until(self, condition, what=""):
        return WebDriverWait(self.browser, 20, 0.1, [StaleElementReferenceException]).until(
            lambda _: condition(), what)

    def await_text(self, element, text):
        self.until(lambda: text in self.text(element), f"{text} in {element}")

    def click(self, selector):
        self.until(lambda: self.browser.find_element(By.CSS_SELECTOR, selector).click() is None)

    def resize(self, width, height):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def photograph(self, state):
        folder = ROOT / "build" / "screenshots"
        folder.mkdir(exist_ok=True)
        for scheme in ("light", "dark"):
            self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                         {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
            for shape, width, height in (("narrow", 380, 3200), ("wide", 1200, 1900)):
                self.resize(width, height)
                time.sleep(0.6)
                self.assertLessEqual(self.browser.execute_script("return document.documentElement.scrollWidth"), width)
                self.browser.save_screenshot(str(folder / f"{state}-{scheme}-{shape}.png"))

    def follow_advice(self):
        """Downloads the file, saves it where the screen says, and reloads."""
        with scratch_folder() as folder:
            self.browser.execute_cdp_cmd("Browser.setDownloadBehavior",
                                         {"behavior": "allow", "downloadPath": str(folder)})
            self.click("#download")
            file = folder / "herdless.yaml"
            wait_until(lambda: file.exists() and file.stat().st_size, "the download", 10)
            Path(self.text("advice-note").split(" as ")[1].split(",")[0]).write_text(file.read_text())
        self.click("#reload")
        self.await_text("last-reload", "worked")

    async def traffic(self, seconds):
        chance = random.Random(1)
        async with asyncio.TaskGroup() as visits:
            for _ in range(seconds * 100):
                visits.create_task(one_visit(self.proxy.port, chance, "example.com"))
                await asyncio.sleep(chance.expovariate(100))

    def test_it_says_that_visitors_are_served_and_keeps_its_history_through_a_reload(self):
        folder = self.stack.enter_context(scratch_folder())
        self.start(routes=ROUTES, cache={"disk": str(folder)})
        self.await_text("health", "No visitors just now")
        self.await_text("origins", "takes connections")
        asyncio.run(self.traffic(8))
        self.proxy.admin("/purge", {"tag": "news"})
        self.browser.refresh()
        for element, text in (("health", "Visitors are being served"), ("health", "saved the origin"),
                              ("reasons", "cookie theme"), ("pages", "http://example.com/news/1"),
                              ("greediest", "127.0.0.1"), ("purges", "news"), ("disk", "in use"),
                              ("difference", "+     ignore_also: [theme]")):
            self.await_text(element, text)
        self.assertGreater(int(self.text("tiles").split("\n")[1].replace(",", "")), 700)
        self.photograph("healthy")
        ActionChains(self.browser).move_to_element(self.browser.find_element(By.CLASS_NAME, "plot")).perform()
        self.until(lambda: ":" in self.text("legend-0"), "a time in the legend")
        self.assertTrue(self.browser.find_elements(By.CLASS_NAME, "dygraph-axis-label-y"))
        loaded = self.browser.execute_script("return performance.getEntriesByType('resource').map((r) => r.name)")
        self.assertEqual([name for name in loaded if not name.startswith(self.browser.current_url)], [])
        self.assertEqual(self.browser.get_log("browser"), [])

    def test_failing_visitors_come_first_and_age_out(self):
        self.start()
        self.app.trouble = "hangs"
        waiting = threading.Thread(target=self.visit, args=["/hangs"])
        waiting.start()
        self.await_text("health", "Visitors are not getting their pages")
        self.await_text("origins", "does not answer")
        self.app.trouble = "errors"
        waiting.join()
        for number in range(20):
            self.visit(f"/{number}")
        for element, text in (("health", "21 failed"), ("health", "answers with errors"), ("reasons", "origin-error")):
            self.await_text(element, text)
        self.assertTrue(self.text("main").startswith("Visitors are not getting their pages"))
        self.photograph("failing")
        self.app.trouble = None
        self.until(lambda: self.visit("/back").ok and self.text("health").startswith("Visitors are being served\n"))
        self.until(lambda: "origin-error" not in self.text("reasons"))

    def test_each_replica_is_named_with_its_state(self):
        gone = f"http://127.0.0.1:{free_port()}"
        self.start(origin={"url": [f"http://127.0.0.1:{self.app.port}", gone]})
        for number in range(4):
            self.visit(f"/{number}")
        self.await_text("origins", f"{gone} cannot be reached")
        self.await_text("origins", f"{self.app.port} answers")

    def test_a_click_stops_nothing_and_a_selection_says_that_it_does(self):
        self.start()
        self.await_text("tiles", "Pages in memory\n0")
        self.click("#tiles section:nth-child(4)")
        self.visit()
        self.await_text("tiles", "Pages in memory\n1")
        self.browser.execute_script("getSelection().selectAllChildren(document.getElementById('tiles'))")
        self.await_text("paused", "not updated")

    def test_a_pause_and_a_restart_give_a_warning_and_a_gap(self):
        self.start()
        self.until(lambda: self.visit().ok and "being served" in self.text("health"))
        self.proxy.process.send_signal(signal.SIGSTOP)
        self.await_text("health", "herdless does not answer")
        self.proxy.process.send_signal(signal.SIGCONT)
        self.await_text("health", "stood still for")
        self.stack.close()
        self.start(opens=False)
        self.await_text("health", "restarted at")
        self.assertEqual(self.browser.find_element(By.ID, "charts").get_attribute("data-gaps"), "2")
        self.assertNotRegex(self.text("charts") + self.text("tiles"), r"-\d")

    def test_an_empty_or_wrong_token_is_said_to_be_and_signing_out_clears_the_screen(self):
        self.start(token="sesame")
        self.visit("/private-plans")
        for token, element, text in (("", "login-error", "Enter the value"), ("wrong", "login-error", "wrong"),
                                     ("sesame", "pages", "private-plans")):
            self.sign_in(token)
            self.await_text(element, text)
        self.await_text("prediction", "With this file")
        self.browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "deny"})
        self.click("#download")
        self.await_text("advice-note", "/herdless.yaml")
        self.click("#sign-out")
        self.assertNotIn("herdless.yaml", self.browser.page_source)
        self.assertNotIn("private-plans", self.browser.page_source)
        self.browser.refresh()
        self.await_text("status", "Sign in")

    def test_following_the_screen_alone_leads_to_hits(self):
        self.app.lines = ["Set-Cookie: visits=1"]
        self.start(defaults={})
        pages = [f"/page-{letter}" for letter in "abcdefghij"]
        for page in pages * 2:
            self.visit(page, ["Cookie: theme=dark"])
        for name in ("theme", "visits"):
            self.click(f"input[value='cookie:{name}']")
            self.until(lambda: name in self.text("difference"))
        self.await_text("difference", "/page-j")
        self.follow_advice()
        for page in pages:
            # The first request for a new kind of page keeps the app's cookie, so its answer is not stored.
            self.assertIn("detail=untouched", self.visit(page, ["Cookie: theme=dark"]).headers["cache-status"])
            self.assertEqual([self.visit(page, ["Cookie: theme=dark"]).outcome for _ in range(2)], ["MISS", "HIT"])
        self.await_text("difference", "needs no change")

    def test_the_advice_does_what_it_says_and_no_more(self):
        self.start(defaults={"query": {"bypass": ["preview"]}})
        for _ in range(3):
            self.visit("/index.php?page=article")
        self.await_text("difference", "/index.php")
        self.follow_advice()
        self.app.lines = ["Cache-Control: max-age=3600"]
        self.visit("/index.php?page=long")
        self.assertIn("ttl=3", self.visit("/index.php?page=long").headers["cache-status"])
        self.assertEqual(self.visit("/index.php?preview=1").outcome, "BYPASS")
        self.app.lines = ["Cache-Control: private"]
        self.assertEqual([self.visit("/index.php?page=me").waited for _ in range(2)], [True, True])

        Path(self.proxy.admin("/advice")["file"]).write_text("origin: [")
        self.click("#reload")
        self.await_text("last-reload", "was refused")

    def test_it_names_the_parameter_that_splits_the_cache(self):
        self.start()
        for number in range(200):
            self.visit(f"/?cb={number}")
        self.await_text("difference", "Parameter cb changed nothing")
        self.await_text("difference", "It splits the cache")

    def test_one_page_is_found_however_it_is_typed_and_a_slow_result_overwrites_none(self):
        self.start()
        self.visit("/a")
        self.await_text("tiles", "Pages")
        for typed, action, result in (("site.test/a", "entry", "http://site.test/a is stored"),
                                      ("/a/", "entry", "http://site.test/a is stored"),
                                      ("https://site.test/a", "refresh", "http://site.test/a was rendered again"),
                                      ("https://other.test/a", "refresh", "nobody may read this copy"),
                                      ("/slow", "refresh", "Working"),
                                      ("site.test/a", "purge", "http://site.test/a is purged")):
            self.use_tool(typed, action, result)
        self.until(lambda: self.proxy.admin("/stats")["flights"] == 0)
        time.sleep(0.3)
        self.assertIn("is purged", self.text("result"))

    def test_many_routes_on_a_phone_are_short_in_order_and_right(self):
        self.resize(380, 800)
        self.start(routes=[{"path": f"/{30 - number}/*"} for number in range(30)])
        for number in range(1, 31):
            self.visit(f"/{number}/me", ["Cookie: id=1"])
        for page in list("abcde") * 10:
            self.visit(f"/{page}")
        for _ in range(499):
            self.visit("/30/a")
        self.await_text("routes", "/30/* 500 99.6%")
        self.assertLess(self.browser.execute_script("return document.body.scrollHeight"), 4500)
        self.click("#all-routes-box summary")
        names = [line.split()[0] for line in self.text("all-routes").split("\n") if line.startswith(("/", "default"))]
        self.assertEqual(names, [f"/{30 - number}/*" for number in range(30)] + ["default"])
        counts = [page["requests"] for page in self.proxy.admin("/stats")["busiest"][1:6]]
        self.assertTrue(all(8 < count <= 10 for count in counts), json.dumps(counts))

    def test_markup_in_urls_and_cookie_names_stays_text(self):
        self.start()
        for lines in [[]] * 20 + [["Cookie: <b>name=1"]]:
            self.visit(MARKUP + "x" * 300, lines)
        self.await_text("pages", MARKUP)
        self.await_text("reasons", "<b>name")
        self.assertEqual(self.browser.find_elements(By.CSS_SELECTOR, "main img, main script"), [])
        self.assertEqual(self.browser.title, "herdless")

    def test_requests_that_share_a_failure_are_neither_hits_nor_time_saved(self):
        self.start(opens=False)
        self.app.trouble = "hangs"

        async def share_one_fetch():
            visits = asyncio.gather(*(get(self.proxy.port) for _ in range(30)))
            await asyncio.to_thread(wait_until, lambda: self.proxy.admin("/stats")["waiters"] == 30, "the waiters")
            self.app.trouble = "errors"
            await visits

        # The dashboard counts from the first point of the history.
        wait_until(lambda: self.proxy.admin("/history")["points"], "the history")
        asyncio.run(share_one_fetch())
        self.open()
        self.await_text("health", "30 failed and 0% came from the cache")
        self.assertIn("saved the origin 0 ms", self.text("health"))
        self.await_text("routes", "default 30 0%")

    def test_a_refresh_that_fails_says_so_in_words_though_an_old_copy_is_stored(self):
        self.start(opens=False)
        self.visit("/a")
        self.open()
        self.app.trouble = "errors"
        self.use_tool("/a", "refresh", "was not refreshed. The origin failed. The status was 502.")
        self.app.trouble, self.app.lines = None, ["Set-Cookie: visits=1"]
        self.use_tool("/b", "refresh", "was not refreshed. The app sets the cookie visits with the page.")

    def test_a_purge_names_the_other_copies_of_its_path_and_offers_to_purge_them(self):
        self.start(opens=False)
        targets = ["/a?ref=newsletter", "/a", "/a?page=2", "/ab"]
        for target in targets:
            self.visit(target)
        self.open()
        self.use_tool("site.test/a?ref=newsletter", "purge", "http://site.test/a\nhttp://site.test/a?page=2\nPurge")
        self.assertEqual(self.results_in("good"), "")
        self.click("#result button")
        self.await_text("result", "is purged with every query")
        self.assertEqual([self.visit(target).outcome for target in targets], ["MISS", "MISS", "MISS", "HIT"])
        self.await_text("purges", "http://site.test/a?ref=***")

    def test_an_international_name_without_a_scheme_is_found_after_a_restart(self):
        cache = {"disk": str(self.enterContext(scratch_folder()))}
        self.addCleanup(self.stack.close)
        self.start(opens=False, cache=cache)
        self.visit("/a", host="xn--bcher-kva.example")
        self.stack.close()
        self.start(opens=False, cache=cache)
        self.open()
        self.use_tool("bücher.example/a", "entry", "http://xn--bcher-kva.example/a is stored")

    def test_a_fleet_has_distinct_names_finds_another_nodes_page_and_shows_a_warning_as_one(self):
        server = self.stack.enter_context(redis(free_port()))
        fleet = {"url": f"redis://127.0.0.1:{server.port}", "timeout": "5s"}
        other = self.stack.enter_context(
            herdless({"origin": f"http://127.0.0.1:{self.app.port}", "defaults": {"ttl": 30}, "fleet": fleet}))
        self.start(opens=False, fleet=fleet)
        for node in (other, self.proxy):
            self.until(lambda: (stats := node.admin("/stats"))["fleet_up"] and len(stats["nodes"]) == 2)
        asyncio.run(get(other.port, "/a/"))
        self.open()
        self.await_text("nodes", f"127.0.0.1:{self.proxy.port} (this one)")
        self.await_text("nodes", f"127.0.0.1:{other.port}")
        self.use_tool("site.test/a", "entry", "http://site.test/a/ is stored")
        server.process.kill()
        self.until(lambda: not self.proxy.admin("/stats")["fleet_up"])
        self.use_tool("http://site.test/b", "refresh", "but another node may serve the old page")
        self.assertEqual(self.results_in("good"), "")

    def test_a_crawler_on_many_addresses_is_named_by_its_user_agent_and_its_readers_are_not_blamed(self):
        async def crawl_and_read():
            await asyncio.gather(*(
                get(self.proxy.port, f"/{number}", [f"X-Forwarded-For: 192.0.2.{number}",
                                                    f"User-Agent: {'Firefox' if number < 5 else '<b>ExampleBot'}"],
                    host="example.com") for number in range(150)))

        for mode in ("cache", "observe"):
            self.stack.close()
            self.start(opens=False, mode=mode, trusted_proxies=["127.0.0.1"],
                       origin={"url": f"http://127.0.0.1:{self.app.port}", "max_concurrency": 200})
            asyncio.run(crawl_and_read())
            self.open()
            self.await_text("greediest", "Shed\n<b>ExampleBot")
            self.await_text("greediest", "No single address")

    def test_an_origin_that_gets_no_request_is_seen_to_come_back_and_to_die(self):
        origin = self.enterContext(socket.socket())
        origin.bind(("127.0.0.1", 0))
        self.start(opens=False, origin=f"http://127.0.0.1:{origin.getsockname()[1]}")
        for number in range(3):
            self.visit(f"/{number}")
        self.open()
        self.await_text("origins", "cannot be reached")
        origin.listen(128)
        self.await_text("origins", "takes connections")
        with origin.accept()[0] as connection:
            self.assertEqual(connection.recv(1), b"")
        origin.shutdown(socket.SHUT_RDWR)
        self.await_text("health", "cannot be reached")
