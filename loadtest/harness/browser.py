"""A visitor with a cookie jar, for walking through a real app."""

import http.cookiejar
import re
import urllib.error
import urllib.parse
import urllib.request
from dataclasses import dataclass
from email.message import Message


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

    def find(self, pattern: str) -> str:
        found = re.search(pattern, self.text)
        if not found:
            raise SystemExit(f"{self.url} ({self.status}) has nothing like {pattern}")
        return found[1]


class Browser:
    def __init__(self, site: str) -> None:
        self._site = site
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar()))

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
