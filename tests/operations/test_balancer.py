"""The PROXY protocol and the health checks, behind HAProxy."""

import csv
import json
import signal
import socket
import subprocess
import unittest

from echo_origin import echo_origin
from loadtest.harness.processes import free_port, herdless, running, scratch_folder, wait_until
from loadtest.harness.tls import self_signed

CLIENT = "127.0.0.77"


class BehindHaproxy(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(scratch_folder())
        self.certificate = self_signed(self.folder)
        self.origin = self.enterContext(echo_origin())
        self.front, self.plain, self.tls = free_port(), free_port(), free_port()

    def start(self, port, server_options, bind_options="", backend_options="", **config):
        self.proxy = self.enterContext(herdless({
            "origin": self.origin.url, "trusted_proxies": ["127.0.0.1"],
            "listen": [{"address": f"127.0.0.1:{self.plain}", "proxy_protocol": True, "http2": True},
                       {**self.certificate.listener(self.tls), "proxy_protocol": True}], **config}, port=self.plain))
        started = free_port()  # probed in place of the site, so that herdless sees only what the test sends
        (self.folder / "haproxy.cfg").write_text(f"""
            global
                maxconn 100
                stats socket {self.folder}/stats
            listen site
                mode tcp
                timeout connect 5s
                timeout client 10s
                timeout server 10s
                timeout check 5s
                bind 127.0.0.1:{self.front} {bind_options}
                {backend_options}
                server herdless 127.0.0.1:{port} {server_options.format(admin=self.proxy.admin_port)}
            frontend started
                timeout client 1s
                bind 127.0.0.1:{started}\n""")
        self.enterContext(running(["haproxy", "-db", "-f", self.folder / "haproxy.cfg"], started))

    def visit(self, scheme, *options):
        """The client's protocol, and the address and scheme that the origin was told."""
        output = subprocess.run(
            ["curl", "-sSf", "--noproxy", "*", "--interface", CLIENT, "--cacert", self.certificate.cert, *options,
             "--write-out", "\n%{http_version}", f"{scheme}://127.0.0.1:{self.front}/echo"],
            check=True, stdout=subprocess.PIPE, text=True, timeout=20).stdout
        body, version = output.split("\n")
        seen = json.loads(body)
        return version, *seen["x-forwarded-for"], *seen["x-forwarded-proto"]

    def await_check(self, status, code=""):
        def reached():
            with socket.socket(socket.AF_UNIX) as stats:
                if stats.connect_ex(str(self.folder / "stats")) != 0:
                    return False  # HAProxy opens this socket after its port.
                stats.sendall(b"show stat\n")
                with stats.makefile() as table:
                    row = next(row for row in csv.DictReader(table) if row["svname"] == "herdless")
            return (row["check_status"].removeprefix("* "), row["check_code"]) == (status, code)

        wait_until(reached, f"HAProxy's check to say {status} {code}", 10)

    def check_plain(self, option):
        self.start(self.plain, option)
        self.assertEqual(self.visit("http"), ("1.1", CLIENT, "http"))
        self.assertEqual(self.visit("http", "--http2-prior-knowledge"), ("2", CLIENT, "http"))
        self.assertEqual(self.visit("http", "-H", "X-Forwarded-For: 192.0.2.1", "-H", "X-Forwarded-Proto: https"),
                         ("1.1", CLIENT, "http"))

    def check_passthrough(self, option):
        self.start(self.tls, option)
        self.assertEqual(self.visit("https", "--http2"), ("2", CLIENT, "https"))
        self.assertEqual(self.visit("https", "--http1.1"), ("1.1", CLIENT, "https"))

    def test_version_1_gives_the_origin_the_clients_address(self):
        self.check_plain("send-proxy")

    def test_version_2_gives_the_origin_the_clients_address(self):
        self.check_plain("send-proxy-v2")

    def test_tls_passes_through_after_version_1(self):
        self.check_passthrough("send-proxy")

    def test_tls_passes_through_after_version_2(self):
        self.check_passthrough("send-proxy-v2")

    def test_the_scheme_is_https_where_the_balancer_ended_tls(self):
        pair = self.folder / "pair.pem"
        pair.write_text(self.certificate.cert.read_text() + self.certificate.key.read_text())
        self.start(self.plain, "send-proxy-v2-ssl proxy-v2-options crc32c,ssl-cipher,authority",
                   bind_options=f"ssl crt {pair} alpn h2,http/1.1")
        self.assertEqual(self.visit("https", "--http2"), ("2", CLIENT, "https"))
        self.assertEqual(self.visit("https", "--http1.1"), ("1.1", CLIENT, "https"))

    def check_health(self, port, options):
        self.start(port, f"{options} check inter 50ms", backend_options="option httpchk GET /check HTTP/1.0")
        self.await_check("L7OK", "200")
        wait_until(lambda: self.origin.requests["/check"] >= 3, "three checks", 10)
        self.assertNotRegex(self.proxy.output.read_text(), "(?i)warn|error")

    def test_checks_pass_with_version_1(self):
        self.check_health(self.plain, "send-proxy")

    def test_checks_pass_with_version_2(self):
        self.check_health(self.plain, "send-proxy-v2")

    def test_checks_pass_with_version_2_and_tls(self):
        self.check_health(self.tls, "send-proxy-v2 check-send-proxy check-ssl verify none")

    def test_the_check_of_readyz_fails_while_it_still_serves(self):
        self.start(self.plain, "send-proxy-v2 check port {admin} inter 50ms fall 1000",
                   backend_options="option httpchk GET /readyz", limits={"drain_delay": "1m"})
        self.await_check("L7OK", "200")
        self.proxy.process.send_signal(signal.SIGTERM)
        self.await_check("L7STS", "503")
        self.assertEqual(self.visit("http"), ("1.1", CLIENT, "http"))
