"""lego gets and renews a certificate from pebble, and the shipped hook hands it to herdless.

Names are resolved by pebble's own mock, on loopback.
"""

import asyncio
import json
import os
import socket
import ssl
import subprocess
import threading
import unittest
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

from echo_origin import echo_origin
from loadtest.harness.client import get
from loadtest.harness.processes import ROOT, accepts, free_port, herdless, running, scratch_folder, wait_until
from loadtest.harness.tls import Certificate, self_signed

NAME = "site.test"
VISITORS = 4
HOOK = ROOT / "config" / "packaging" / "certbot-hook"


class Acme(unittest.TestCase):
    def setUp(self):
        self.folder = self.enterContext(scratch_folder())
        self.http, self.https = free_port(), free_port()
        self.start_authority()
        self.issued = Certificate(*(self.folder / "tls" / f"{NAME}.{end}" for end in ("crt", "key")))
        (self.folder / "webroot").mkdir()
        self.enterContext(herdless({
            "origin": self.enterContext(echo_origin()).url, "acme_challenges": str(self.folder / "webroot"),
            "listen": [f"127.0.0.1:{self.http}", self.issued.listener(self.https)], "defaults": {"ttl": "1h"},
            "routes": [{"scheme": "http", "redirect": "https://"}]}, port=self.http))

    def start_authority(self):
        dns, dns_admin, self.acme, admin = (free_port() for _ in range(4))
        self.enterContext(running(
            ["pebble-challtestsrv", "-dns01", f"127.0.0.1:{dns}", "-management", f"127.0.0.1:{dns_admin}",
             "-http01=", "-https01=", "-tlsalpn01=", "-defaultIPv4=127.0.0.1", "-defaultIPv6="], dns))
        self.authority = self_signed(self.folder)
        (self.folder / "pebble.json").write_text(json.dumps({"pebble": {
            "listenAddress": f"127.0.0.1:{self.acme}", "managementListenAddress": f"127.0.0.1:{admin}",
            "certificate": str(self.authority.cert), "privateKey": str(self.authority.key),
            "httpPort": self.http, "tlsPort": self.https}}))
        # Every order is validated afresh, so that the renewal has a challenge too.
        self.enterContext(running(
            ["pebble", "-config", self.folder / "pebble.json", "-dnsserver", f"127.0.0.1:{dns}"], self.acme,
            env={"PEBBLE_VA_NOSLEEP": "1", "PEBBLE_WFE_NONCEREJECT": "0", "PEBBLE_AUTHZREUSE": "0"}))
        wait_until(lambda: accepts(admin), "pebble's root certificate")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                             urllib.request.HTTPSHandler(context=self.authority.trusted()))
        with opener.open(f"https://127.0.0.1:{admin}/roots/0") as root:
            self.tls = ssl.create_default_context(cadata=root.read().decode())

    def lego(self, *arguments):
        """Gives the certificate that its hook copied."""
        done = subprocess.run(
            ["lego", "--server", f"https://127.0.0.1:{self.acme}/dir", "--accept-tos", "--email", f"admin@{NAME}",
             "--path", self.folder / "lego", "--domains", NAME, "--http", "--http.webroot", self.folder / "webroot",
             *arguments],
            env={"PATH": os.environ["PATH"], "LEGO_CA_CERTIFICATES": self.authority.cert,
                 "HERDLESS_STATE": self.folder},
            capture_output=True, text=True, timeout=60)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("The server validated our request", done.stderr)
        return ssl.PEM_cert_to_DER_cert("".join(self.issued.cert.read_text().partition(ssl.PEM_FOOTER)[:2]))

    def connect(self):
        client = HTTPConnection(NAME)
        client.auto_open = False
        client.sock = self.tls.wrap_socket(socket.create_connection(("127.0.0.1", self.https), 10),
                                           server_hostname=NAME)
        return closing(client)

    def presented(self):
        try:
            with self.connect() as client:
                return client.sock.getpeercert(binary_form=True)
        except (ssl.SSLError, ConnectionError):
            return None

    def visit_until(self, done):
        """On one connection throughout, and on a new one each time. Counts the certificates of those."""
        certificates = Counter()
        with self.connect() as kept:
            while not done.wait(0.005):
                with self.connect() as new:
                    certificates[new.sock.getpeercert(binary_form=True)] += 1
                    for client in (kept, new):
                        client.request("GET", "/page")
                        answer = client.getresponse()
                        self.assertEqual((answer.status, answer.read()[-6:]), (200, b"A page"))
        return certificates

    def test_from_no_certificate_to_a_renewal_under_load(self):
        self.assertIsNone(self.presented())
        self.assertEqual(asyncio.run(get(self.http, "/page")).headers["location"], f"https://{NAME}/page")

        first = self.lego("run", "--run-hook", HOOK)
        wait_until(lambda: self.presented() == first, "the first certificate to be used", 10)

        done = threading.Event()
        with ThreadPoolExecutor(VISITORS) as pool:
            visitors = [pool.submit(self.visit_until, done) for _ in range(VISITORS)]
            try:
                second = self.lego("renew", "--renew-hook", HOOK, "--days", "9999", "--no-random-sleep")
                wait_until(lambda: self.presented() == second, "the second certificate to be used", 10)
                done.wait(0.5)
            finally:
                done.set()
        seen = sum((visitor.result() for visitor in visitors), Counter())
        self.assertNotEqual(first, second)
        self.assertEqual(set(seen), {first, second})
