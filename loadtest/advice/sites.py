"""The apps that the advice is tried on, each with pages, files and members."""

import asyncio
import html
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial

from loadtest.apps import django, mediawiki, wordpress
from loadtest.apps.sites.mediawiki.install import Wiki
from loadtest.apps.sites.wordpress.install import wordpress as installed_wordpress
from loadtest.harness import site
from loadtest.harness.processes import Server, free_port, herdless, running, scratch_folder, wait_until

NAMES = ["alder", "birch", "cedar", "elm", "fir", "hazel", "larch", "maple"]


@dataclass(frozen=True)
class Member:
    cookies: str
    mark: str  # which every page has for them alone


@dataclass(frozen=True)
class Site:
    port: int
    preset: str
    pages: Sequence[str]
    files: Sequence[str]
    members: Sequence[Member]
    callers: Sequence[tuple[str, str]] = ()  # a target, and the header by which it knows its caller, or else none


def _passing(origin: Server, port: int) -> AbstractContextManager[Server]:
    return herdless({"origin": f"http://127.0.0.1:{origin.port}", "mode": "observe"}, port=port)


@contextmanager
def _wordpress(port: int) -> Iterator[Site]:
    home = f"http://127.0.0.1:{port}"
    with scratch_folder() as folder, installed_wordpress(folder, home) as origin:
        with _passing(origin, port):
            editor = wordpress.Editor(home)
            for name in NAMES:
                editor.publish(name)
        members = [Member(editor.cookies(), 'id="wpadminbar"'),
                   *(Member(f"club_member=member{name}", f"Welcome, member{name}") for name in NAMES[:4])]
        yield Site(origin.port, "wordpress", ["/", *(f"/{name}/" for name in NAMES), "/category/uncategorized/"],
                   ["/wp-includes/css/dashicons.min.css", "/wp-includes/js/wp-embed.js"], members,
                   [("/wp-json/shop/cart", "Cart-Token")])


@contextmanager
def _mediawiki(port: int) -> Iterator[Site]:
    home = f"http://127.0.0.1:{port}"
    with scratch_folder() as folder, Wiki(folder).serve(home, port) as origin:
        with _passing(origin, port):
            editor = mediawiki.Author(home)
            editor.log_in()
            for name in NAMES:
                editor.write(name.title(), f"About the {name}.")
            styles = html.unescape(editor.open("/wiki/Main_Page").find(r'"stylesheet" href="([^"]+)"'))
        yield Site(origin.port, "mediawiki", ["/wiki/Main_Page", *(f"/wiki/{name.title()}" for name in NAMES)],
                   [styles, "/w/resources/lib/jquery/jquery.js"], [Member(editor.cookies(), mediawiki.LOGGED_IN)])


@contextmanager
def _django(port: int) -> Iterator[Site]:
    own_port = free_port()
    with scratch_folder() as folder, running(
            ["gunicorn", "--preload", "--workers", 4, "--bind", f"127.0.0.1:{own_port}", "loadtest.apps.django_site"],
            own_port, env={"SITE_FOLDER": str(folder), "SITE_PASSWORD": django.PASSWORD}) as origin:
        with _passing(origin, port):
            editor = django.Editor(f"http://127.0.0.1:{port}")
            editor.log_in()
            for name in NAMES:
                editor.write(name, f"About the {name}.")
        yield Site(own_port, "django", [*(f"/greeted/{name}/" for name in NAMES), "/greeted/contact/"],
                   [django.STYLES], [Member(editor.cookies(), "Hello editor")], [("/api/device", "X-Device")])


async def _answer(says_public: bool, request: site.Request) -> site.Reply:
    """It has nonces and a clock, sets a cookie of its own, and says nothing of who may have a page."""
    if request.target.endswith(".css"):
        return site.Reply(200, ["Content-Type: text/css"], b"p { margin: 0 }")
    cookies = dict(pair.split("=") for pair in request.headers.get("cookie", "").split("; ") if pair)
    caller = {"/v1/box": request.headers.get("x-k", ""), "/near": request.headers["x-forwarded-for"].split(",")[0]}
    who = f"reader{NAMES[int(cookies['q7'][-1])]}" if "q7" in cookies else "guest"
    lines = ["Content-Type: text/html", *["Cache-Control: public, max-age=60"] * says_public,
             *[f"Set-Cookie: zx9={secrets.token_hex(8)}"] * ("zx9" not in cookies)]
    await asyncio.sleep(0.01)
    return site.Reply(200, lines, f"""<script nonce="{secrets.token_urlsafe()}"></script><p>{secrets.token_hex(4)} {who}
        at {time.strftime("%H:%M:%S")}</p><h1>{request.target} for {caller.get(request.target, "all")}</h1>""".encode())


@contextmanager
def _made_up(says_public: bool, _port: int) -> Iterator[Site]:
    ports: list[int] = []
    stop = threading.Event()

    async def serve() -> None:
        async with site.serving(partial(_answer, says_public)) as port:
            ports.append(port)
            await asyncio.to_thread(stop.wait)

    threading.Thread(target=asyncio.run, args=[serve()], daemon=True).start()
    wait_until(lambda: ports, "the made-up app")
    members = [Member(f"q7={secrets.token_hex(8)}{number}", f"reader{name}") for number, name in enumerate(NAMES)]
    try:
        yield Site(ports[0], "", ["/", "/?part=2", *(f"/item/{number}" for number in range(30))], ["/site.css"],
                   members, [("/v1/box", "X-K"), ("/near", "")])
    finally:
        stop.set()


SITES: dict[str, Callable[[int], AbstractContextManager[Site]]] = {
    "made-up": partial(_made_up, False), "made-up-public": partial(_made_up, True),
    "django": _django, "mediawiki": _mediawiki, "wordpress": _wordpress}
