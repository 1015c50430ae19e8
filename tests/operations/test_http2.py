"""HTTP/2 as nghttp, h2load, curl and Chromium speak it."""

import hashlib
import json
import subprocess
import unittest

from echo_origin import LARGE, echo_origin
from loadtest.harness.chromium import chromium
from loadtest.harness.processes import free_port, herdless, scratch_folder
from loadtest.harness.tls import self_signed


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, timeout=30).stdout


class Http2(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(scratch_folder())
        self.certificate = self_signed(self.folder)
        self.origin = self.enterContext(echo_origin())
        port, plain_port = free_port(), free_port()
        self.enterContext(herdless({
            "origin": self.origin.url, "defaults": {"ttl": "1h"},
            "listen": [self.certificate.listener(port), {"address": f"127.0.0.1:{plain_port}", "http2": True}]},
            port=port))
        self.site, self.plain_site = f"https://127.0.0.1:{port}", f"http://127.0.0.1:{plain_port}"

    def test_nghttp_is_served_by_alpn_and_by_prior_knowledge(self):
        for site, scheme in ((self.site, "https"), (self.plain_site, "http")):
            with self.subTest(scheme):
                seen = json.loads(output_of("nghttp", "-H", "cookie: a=1", "-H", "cookie: b=2", f"{site}/echo"))
                self.assertEqual(seen["x-forwarded-proto"], [scheme])
                self.assertEqual(seen["cookie"], ["a=1; b=2"])
                self.assertRegex(seen["via"][0], r"^2(\.0)? ")

    def test_a_large_body_passes_small_windows_as_a_miss_and_as_a_hit(self):
        for _ in range(2):
            body = output_of("nghttp", "--window-bits=12", "--connection-window-bits=14", f"{self.site}/large")
            self.assertTrue(body == LARGE, f"{len(body)} bytes that are not the page")
        self.assertEqual(self.origin.requests["/large"], 1)

    def test_an_upload_arrives_whole_with_padding_and_continuation_frames(self):
        (self.folder / "upload").write_bytes(LARGE)
        digest = output_of("nghttp", "--padding=200", "--continuation", "--data", self.folder / "upload", self.site)
        self.assertEqual(digest.decode(), hashlib.sha256(LARGE).hexdigest())

    def test_curl_gets_a_range_over_either_protocol(self):
        for option, version in (("--http2", b"2"), ("--http1.1", b"1.1")):
            got = output_of("curl", "-s", "--noproxy", "*", "--cacert", self.certificate.cert, option, "--range",
                            "70000-70099", "--write-out", "%{http_version} %{http_code}", f"{self.site}/large")
            self.assertEqual(got, LARGE[70000:70100] + version + b" 206")

    def test_h2load_with_a_thousand_streams_on_a_cold_page_makes_one_render(self):
        report = output_of("h2load", "-n20000", "-c4", "-m250", f"{self.site}/slow").decode()
        for line in ("Application protocol: h2", "20000 succeeded, 0 failed", "20000 2xx"):
            self.assertIn(line, report)
        self.assertEqual(self.origin.requests["/slow"], 1)

    def test_chromium_gets_a_page_events_and_a_websocket_from_one_listener(self):
        with chromium(self.site, "ignore-certificate-errors") as tab:
            tab.open("/page")
            self.assertEqual(tab.text(), "A page")
            tab.driver.execute_script("""
                window.heard = [];
                const events = new EventSource('/events');
                events.onmessage = (event) => heard.push(event.data);
                events.onerror = () => events.close();""")
            tab.wait_for("heard.length == 1")
            tab.driver.execute_script("""
                const socket = new WebSocket(`wss://${location.host}/socket`);
                socket.onopen = () => socket.send('hello');
                socket.onmessage = (event) => heard.push(event.data);""")
            tab.wait_for("heard.length == 2")
            self.origin.go_on.set()
            tab.wait_for("heard.length == 3")
            self.assertEqual(tab.driver.execute_script("return heard"), ["first", "HELLO", "second"])
            protocols = {answer.url: answer.protocol for answer in tab.fetched()}
            self.assertEqual([protocols[self.site + path] for path in ("/page", "/events")], ["h2", "h2"])
