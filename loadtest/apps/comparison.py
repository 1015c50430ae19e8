"""Sends each request both through herdless and straight to the app, and compares the two answers.

The answers must agree in status, type, location, cookies and body. There are four exceptions:

- A word that differs between two of the app's own answers to that very request is noise, such as a masked CSRF token.
  It may differ. But a long one is a secret, and must never reach two visitors.
- What an app lists as unimportant is left out, such as the time of the render.
- A signed-in visitor may get what a stranger gets, if the app marks the stranger's answer as public.
- A client that accepts any type may get the HTML that the app gives that same client when it asks for HTML.
"""

import gzip
import http.client
import re
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from email.message import Message
from urllib.parse import urlsplit

from loadtest.harness.browser import Page

HOST = "site.test"
COMPARED_HEADERS = ("Content-Type", "Content-Disposition", "Location")
SHORTEST_SECRET = 16  # longer than a time in milliseconds


@dataclass(frozen=True)
class Request:
    """A POST if it has a body."""
    target: str
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes | None = None


@dataclass
class Visitor:
    name: str
    address: str  # on loopback
    usual_headers: dict[str, str]  # what their browser or HTTP library always sends
    key: dict[str, str] = field(default_factory=dict)  # the header with their API key
    cookies: dict[str, str] = field(default_factory=dict)
    signed_in: bool = False

    def as_stranger(self) -> "Visitor":
        return Visitor(self.name, self.address, self.usual_headers)

    def headers_for(self, request: Request) -> dict[str, str]:
        cookies = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        return {"Host": HOST, **self.usual_headers, **self.key, **request.headers,
                **({"Cookie": cookies} if cookies else {})}

    def send(self, port: int, request: Request) -> Page:
        """Follows no redirect, and keeps no cookie."""
        with closing(http.client.HTTPConnection("127.0.0.1", port, 60, (self.address, 0))) as connection:
            connection.request("GET" if request.body is None else "POST", request.target, request.body,
                               self.headers_for(request))
            answer = connection.getresponse()
            body = answer.read()
        return Page(answer.status, request.target, answer.headers,
                    gzip.decompress(body) if answer.headers["Content-Encoding"] == "gzip" else body)

    def keep_cookies_of(self, page: Page) -> None:
        """A program with a key has no cookie jar, so nothing but its key sets it apart from a stranger."""
        if not self.key:
            self.cookies = {name: value for name, value in {**self.cookies, **_cookies_set_by(page.headers)}.items()
                            if value not in ("", '""', "deleted")}  # PHP removes a cookie with the last


def _cookies_set_by(headers: Message) -> dict[str, str]:
    pairs = (line.split(";")[0].partition("=") for line in headers.get_all("Set-Cookie", []))
    return {name: value for name, _, value in pairs}


def _split(page: Page, unimportant: str) -> list[str]:
    """The separators are words too. No letter of base64 is one, so a random token is always one word."""
    lines = [str(page.status), *(f"{name}: {page.headers[name]}" for name in COMPARED_HEADERS),
             page.body.decode("latin-1"),  # before the cookies, since only the first difference is reported
             *(f"Set-Cookie: {name} {value}" for name, value in sorted(_cookies_set_by(page.headers).items()))]
    text = "\n".join(lines)
    return re.split(r"""([\s"'<>,;&]+)""", re.sub(unimportant, "", text) if unimportant else text)


@dataclass(frozen=True)
class Expected:
    """What the app gives one visitor for one request."""
    words: list[str | None]  # None stands for noise

    @staticmethod
    def from_renders(ones: list[str], others: list[str]) -> "Expected":
        """Renders with different numbers of words cannot be aligned, and then nothing counts as noise."""
        if len(ones) != len(others):
            return Expected(list(ones))
        return Expected([one if one == other else None for one, other in zip(ones, others)])

    def difference_from(self, words: list[str]) -> str:
        """Empty if there is none."""
        for at, (expected, word) in enumerate(zip([*self.words, "(the end)"], [*words, "(the end)"])):
            if expected not in (None, word):
                around = slice(max(at - 6, 0), at + 12)
                own = "".join("*" if each is None else each for each in self.words[around])
                return f"got {''.join(words[around])[:200]!r} where the app gives {own[:200]!r}"
        return "" if len(words) == len(self.words) else "it has another length than the app's answer"

    def secrets_in(self, words: list[str]) -> list[str]:
        return [word for expected, word in zip(self.words, words) if expected is None and len(word) >= SHORTEST_SECRET]


class Comparison:
    """Several threads may use it, each for a different visitor."""

    def __init__(self, app_port: int, proxy_port: int, unimportant: str = "") -> None:
        self._app_port, self._proxy_port = app_port, proxy_port
        self._unimportant = unimportant
        self._lock = threading.Lock()
        self.is_comparing = True  # if not, requests go through herdless alone
        self._owners: dict[str, str] = {}  # the visitor who first got each secret
        self.tally: Counter[str] = Counter()  # "requests", "compared", "public copies", "reads" and "hits"
        self.foreign: list[str] = []

    def ask(self, visitor: Visitor, request: Request, together: threading.Barrier | None = None) -> Page:
        """Gives herdless's answer, and the visitor keeps its cookies. `together` delays the request to herdless."""
        own = self._own_words(visitor, request) if self.is_comparing else None
        if together:
            together.wait(120)
        page = visitor.send(self._proxy_port, request)
        words = _split(page, self._unimportant)
        fault, is_public_copy = "", False
        if own is not None and words != own:
            again = self._own_words(visitor, request)
            expected = Expected.from_renders(own, again)
            # A word that the app also gave this visitor directly is no secret. It may be a signed time, for example.
            secrets = sorted(set(expected.secrets_in(words)) - {*own, *again})
            fault = expected.difference_from(words) or self._claim(visitor, secrets)
            if fault and self._is_own_html(visitor, request, words):
                fault = ""
            is_public_copy = bool(fault) and self._is_public_copy(visitor, request, words)
        with self._lock:
            self.tally.update({"requests": 1, "compared": int(own is not None), "public copies": int(is_public_copy)})
            if request.body is None:
                self.tally.update({"reads": 1, "hits": int(not page.waited)})
            if fault and not is_public_copy:
                self.foreign.append(f"{visitor.name} asked for {request.target} with {visitor.headers_for(request)}, "
                                    f"and {fault} (Cache-Status: {page.headers['Cache-Status']})")
        visitor.keep_cookies_of(page)
        return page

    def browse(self, visitor: Visitor, request: Request) -> Page:
        """Like `ask`, but follows redirects."""
        page = self.ask(visitor, request)
        for _ in range(5):
            if page.status in (301, 302, 303):
                page = self.ask(visitor, Request(urlsplit(page.headers["Location"])._replace(scheme="", netloc="")
                                                 .geturl()))
        return page

    def tells_apart(self, visitors: Sequence[Visitor], request: Request) -> bool:
        """Whether the app's answers to these visitors differ by more than noise."""
        expected = Expected.from_renders(*(self._own_words(visitors[0], request) for _ in range(2)))
        return any(expected.difference_from(self._own_words(visitor, request)) for visitor in visitors)

    def _own_words(self, visitor: Visitor, request: Request) -> list[str]:
        return _split(visitor.send(self._app_port, request), self._unimportant)

    def _claim(self, visitor: Visitor, secrets: list[str]) -> str:
        with self._lock:
            for secret in secrets:
                if (owner := self._owners.setdefault(secret, visitor.name)) != visitor.name:
                    return f"got {secret[:100]!r}, which the app made for {owner}"
        return ""

    def _is_own_html(self, visitor: Visitor, request: Request, words: list[str]) -> bool:
        if request.body is not None or visitor.headers_for(request).get("Accept") != "*/*":
            return False
        for_html = Request(request.target, {**request.headers, "Accept": "text/html"})
        return words == self._own_words(visitor, for_html)

    def _is_public_copy(self, visitor: Visitor, request: Request, words: list[str]) -> bool:
        if not visitor.signed_in or request.body is not None:
            return False
        first, second = (visitor.as_stranger().send(self._app_port, request) for _ in range(2))
        is_public = re.search(r"\b(public|s-maxage)\b", first.headers.get("Cache-Control", ""))
        expected = Expected.from_renders(_split(first, self._unimportant), _split(second, self._unimportant))
        return bool(is_public) and not expected.difference_from(words)
