"""An origin that tells what it was asked, with an event stream and a WebSocket."""

import base64
import hashlib
import json
import threading
import time
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LARGE = hashlib.shake_128(b"large").digest(3 << 20)
WEBSOCKET_SALT = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def head(self, status, fields):
        self.send_response(status)
        for name, value in fields.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, body, content_type="application/json"):
        self.head(200, {"Content-Type": content_type, "Content-Length": len(body)})
        self.wfile.write(body)

    def do_GET(self):
        self.server.requests[self.path] += 1
        {"/large": lambda: self.reply(LARGE, "application/octet-stream"),
         "/page": lambda: self.reply(b"<!doctype html><p>A page", "text/html"),
         "/slow": self.slow, "/events": self.events, "/socket": self.websocket}.get(self.path, self.echo)()

    def do_POST(self):
        self.reply(hashlib.sha256(self.rfile.read(int(self.headers["Content-Length"]))).hexdigest().encode())

    def echo(self):
        self.reply(json.dumps({name.lower(): self.headers.get_all(name) for name in self.headers}).encode())

    def slow(self):
        time.sleep(1)
        self.echo()

    def events(self):
        """The second event waits for the test, which has to have seen the first."""
        self.head(200, {"Content-Type": "text/event-stream", "Connection": "close"})
        self.wfile.write(b"data: first\n\n")
        if self.server.go_on.wait(30):
            self.wfile.write(b"data: second\n\n")

    def websocket(self):
        """Answers one short message in capitals."""
        proof = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_SALT).encode()).digest()
        self.head(101, {"Upgrade": "websocket", "Connection": "Upgrade",
                        "Sec-WebSocket-Accept": base64.b64encode(proof).decode()})
        _, size, *mask = self.rfile.read(6)
        text = bytes(byte ^ mask[index % 4] for index, byte in enumerate(self.rfile.read(size & 0x7f)))
        self.wfile.write(bytes([0x81, len(text)]) + text.upper())
        self.close_connection = True


class EchoOrigin(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = Counter()
        self.go_on = threading.Event()


@contextmanager
def echo_origin():
    with EchoOrigin() as origin:
        threading.Thread(target=origin.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield origin
        finally:
            origin.shutdown()
