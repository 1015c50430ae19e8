"""An HTTPS origin that closes without TLS's close_notify, as Python's own sockets do."""

import asyncio
import socket
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from loadtest.harness.client import get, request_bytes
from loadtest.harness.processes import herdless, scratch_folder
from loadtest.harness.tls import self_signed

UPGRADE = ["Connection: Upgrade", "Upgrade: websocket"]
LAST_WORDS = bytes(range(256)) * 1000


def read_head(peer):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := peer.recv(1)):
        head += byte
    return head


def read_to_end(peer):
    return b"".join(iter(lambda: peer.recv(1 << 16), b""))


def close_sending_side(peer):
    """Of the TCP connection. An SSLSocket's own method would also stop decrypting."""
    socket.socket.shutdown(peer, socket.SHUT_WR)


class TlsOrigin(unittest.TestCase):
    def setUp(self):
        self.certificate = self_signed(self.enterContext(scratch_folder()))
        self.listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.listener.settimeout(10)
        self.background = self.enterContext(ThreadPoolExecutor())
        self.proxy = self.enterContext(herdless({"defaults": {"ttl": "1h"}, "origin": {
            "url": f"https://127.0.0.1:{self.listener.getsockname()[1]}", "tls_name": "site.test",
            "ca_file": str(self.certificate.cert)}}))

    def accept_request(self):
        connection = self.listener.accept()[0]
        connection.settimeout(10)
        origin = self.enterContext(self.certificate.presented().wrap_socket(connection, server_side=True))
        read_head(origin)
        return origin

    def tunnel(self):
        client = self.enterContext(socket.create_connection(("127.0.0.1", self.proxy.port), 10))
        client.sendall(request_bytes("/socket", UPGRADE))
        origin = self.accept_request()
        origin.sendall("\r\n".join(["HTTP/1.1 101 Switching Protocols", *UPGRADE, "", ""]).encode())
        self.assertIn(b" 101 ", read_head(client))
        return client, origin

    def check_last_words(self, sender, receiver):
        received = self.background.submit(read_to_end, receiver)
        sender.sendall(LAST_WORDS)
        close_sending_side(sender)
        self.assertTrue(received.result() == LAST_WORDS, f"{len(received.result())} of {len(LAST_WORDS)} bytes")

    def test_the_origin_still_sends_after_the_clients_half_close(self):
        client, origin = self.tunnel()
        self.check_last_words(client, origin)
        self.check_last_words(origin, client)

    def test_the_client_still_sends_after_the_origins_half_close(self):
        client, origin = self.tunnel()
        self.check_last_words(origin, client)
        self.check_last_words(client, origin)

    def fetch_close_delimited(self, close_notify):
        answer = self.background.submit(asyncio.run, get(self.proxy.port))
        with self.accept_request() as origin:
            origin.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nthe page")
            if close_notify:
                with suppress(OSError):  # the other side need not answer it
                    origin.unwrap()
        return answer.result()

    def test_a_close_delimited_body_is_neither_whole_nor_stored_without_close_notify(self):
        # The client gets 502 if the close comes before its head has been sent, and otherwise a broken body.
        for _ in range(2):
            answer = self.fetch_close_delimited(close_notify=False)
            self.assertIn((answer.status, answer.complete), [(502, True), (200, False)])

    def test_a_close_delimited_body_is_stored_with_close_notify(self):
        self.assertEqual(self.fetch_close_delimited(close_notify=True).body, b"the page")
        self.assertEqual(asyncio.run(get(self.proxy.port)).outcome, "HIT")
