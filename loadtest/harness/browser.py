"""A visitor with a cookie jar, for walking through a real app."""

import http.cookiejar
import re
import secrets
import ssl
import urllib.error
import urllib.parse
import urllib.request
from dataclasses import dataclass
from email.message import Message
from pathlib import Path


@dataclass
class Page:
    status: int
    url: str  # after redirects
    headers: Message
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    @property
    def outcome(self) -> str:
        return str(self.headers["X-Cache"])

    @property
    def waited(self) -> bool:
        return self.outcome not in ("HIT", "EARLY", "STALE")

    def find(self, pattern: str) -> str:
        found = re.search(pattern, self.text)
        if not found:
            raise SystemExit(f"{self.url} ({self.status}) has nothing like {pattern}")
        return found[1]


class Browser:
    def __init__(self, site: str, certificate: Path | None = None) -> None:
        """`certificate` is the one to trust, for an https site."""
        self._site = site
        tls = ssl.create_default_context(cafile=certificate) if certificate else None
        self._jar = http.cookiejar.CookieJar()
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(self._jar),
            urllib.request.HTTPSHandler(context=tls))

    def cookies(self) -> str:
        """As the value of a Cookie header."""
        return "; ".join(f"{cookie.name}={cookie.value}" for cookie in self._jar if cookie.path == "/")

    def open(self, target: str, data: bytes | None = None, headers: dict[str, str] | None = None) -> Page:
        request = urllib.request.Request(urllib.parse.urljoin(self._site, target), data, headers or {})
        try:
            answer = self._opener.open(request, timeout=60)
        except urllib.error.HTTPError as error:
            answer = error
        with answer:
            return Page(answer.status, answer.url, answer.headers, answer.read())

    def submit(self, target: str, form: dict[str, str], headers: dict[str, str] | None = None) -> Page:
        return self.open(target, urllib.parse.urlencode(form).encode(), headers)

    def upload(self, target: str, form: dict[str, str], field: str, name: str, content: bytes) -> Page:
        """Submits a form with one file, which is called `name` and goes in `field`."""
        boundary = secrets.token_hex(16)
        parts = [(f'name="{key}"', value.encode()) for key, value in form.items()]
        parts.append((f'name="{field}"; filename="{name}"', content))
        body = b"".join(f"--{boundary}\r\nContent-Disposition: form-data; {names}\r\n\r\n".encode() + value + b"\r\n"
                        for names, value in parts)
        return self.open(target, body + f"--{boundary}--\r\n".encode(),
                         {"Content-Type": f"multipart/form-data; boundary={boundary}"})
