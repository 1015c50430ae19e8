"""Next.js from npm under `next start`, behind its preset, with Chromium for the editor and for navigation."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from loadtest.apps.audience import ANY, App, Form
from loadtest.apps.checks import behind_preset
from loadtest.apps.comparison import HOST, Request
from loadtest.apps.edits import NEW, OLD, edits_showing_within, stated_bound
from loadtest.apps.newsroom import (PASSWORD, SITES, Newsroom, Visitor, app_for_audience, as_stranger, check_outage,
                                    check_sharing, check_unmarked, newsroom)
from loadtest.harness.browser import Page
from loadtest.harness.chromium import Fetched, Tab, chromium
from loadtest.harness.processes import Server, free_port, running, wait_until
from loadtest.harness.report import Targets

# React marks each element that it has taken over.
HYDRATED = "Object.keys(document.querySelector('main')).some((key) => key.startsWith('__reactProps'))"


@contextmanager
def built_and_started(site: Newsroom) -> Iterator[Server]:
    if not shutil.which("npm"):
        raise SystemExit("Next.js needs npm, and Node.js 20.9 or later")
    app, port = site.folder / "app", free_port()
    env = {**site.env, "NEXT_TELEMETRY_DISABLED": "1"}
    program = str(app / "node_modules" / ".bin" / "next")
    shutil.copytree(SITES / "nextjs", app)
    for command in (["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts"], [program, "build"]):
        step = subprocess.run(command, cwd=app, env={**os.environ, **env}, capture_output=True, text=True)
        if step.returncode:
            raise SystemExit(f"{' '.join(command)} failed:\n{step.stdout}{step.stderr}")
    with running([program, "start", app, "--hostname", "127.0.0.1", "--port", port], port, env=env) as server:
        yield server


def open_hydrated(tab: Tab, target: str) -> None:
    tab.open(target)
    tab.wait_for(HYDRATED)


def with_cookies_of(tab: Tab, proxy: Server) -> Visitor:
    cookies = "; ".join(f"{cookie['name']}={cookie['value']}" for cookie in tab.driver.get_cookies())
    return lambda target: as_stranger(proxy, target, {"Cookie": cookies})


class Editor:
    """Its forms are server actions, and saving calls revalidatePath."""

    def __init__(self, tab: Tab) -> None:
        self._tab = tab

    def log_in(self) -> None:
        open_hydrated(self._tab, "/login")
        self._tab.submit(password=PASSWORD)
        self._tab.wait_for("location.pathname === '/desk' && document.querySelector('[name=text]')")

    def write(self, name: str, text: str) -> None:
        open_hydrated(self._tab, "/desk")
        self._tab.submit(name=name, text=text)
        self._tab.wait_for("!document.querySelector('[name=name]').value")  # React resets a form when its action ends

    def delete(self, name: str) -> None:
        self.write(name, "")


def navigate(tab: Tab, start: str) -> list[Fetched]:
    """A new visitor follows the link to an article. Gives what was fetched from the first page on."""
    tab.start_afresh()
    open_hydrated(tab, start)
    before = tab.text()
    tab.follow("Article")
    wait_until(lambda: tab.text() != before, "the article", 20)
    return tab.fetched()


def check_navigation(tab: Tab, start: str, mark: str, data_type: str, targets: Targets) -> None:
    """`mark` is in the URLs of the router's data."""
    # What is prefetched depends on timing, so only what the first visitor fetched must be a hit for the second.
    known = {each.url for each in navigate(tab, start) if mark in each.url}
    fetched = navigate(tab, start)
    data = [each for each in fetched if each.url in known]
    pages = [each for each in fetched if each.type == "text/html" and not each.url.endswith("/favicon.ico")]
    hits = [each for each in data if each.type == data_type and not each.waited]
    targets.check(OLD in tab.text() and len(pages) == 1 and 0 < len(hits) == len(data),
                  f"a link in Chromium loads no new page, and {len(hits)} of {len(data)} {mark} requests are hits")
    tab.driver.refresh()
    targets.check(OLD in tab.text() and tab.driver.execute_script("return document.contentType") == "text/html",
                  f"a reload after that gives the page, and not the {data_type}")


def check_middleware(proxy: Server, as_editor: Visitor, targets: Targets) -> None:
    own, other = as_editor("/members"), as_stranger(proxy, "/members")
    targets.check("For members only" in own.text and "s-maxage" in own.headers["Cache-Control"] and
                  other.url.endswith("/login"), "a static page that middleware guards reaches no stranger")
    fronts = [(as_editor("/?turns"), as_stranger(proxy, "/?turns")) for _ in range(2)]
    targets.check(all("for members" in own.text and "for members" not in other.text for own, other in fronts) and
                  not fronts[-1][1].waited, "a page that middleware rewrites for members is still cached for strangers")


def check_drafts(tab: Tab, origin: Server, proxy: Server, targets: Targets) -> None:
    def is_kept_apart(server: Server) -> bool:
        as_reviewer, page = with_cookies_of(tab, server), "/articles/popular?drafts"
        turns = [(as_reviewer(page), as_stranger(server, page)) for _ in range(2)]
        return (all("A draft of" in own.text and "A draft of" not in other.text for own, other in turns) and
                not turns[-1][1].waited)

    tab.start_afresh()
    tab.open(f"/api/draft?secret={PASSWORD}")
    tab.open("/articles/popular")
    targets.check("A draft of" in tab.text() and is_kept_apart(proxy),
                  "draft mode shows the draft of a cached page, and to nobody else")
    with behind_preset("nextjs", origin.port, more={"defaults": {"cookies": {"session": ["newsroom"]}}}) as narrowed:
        targets.check(is_kept_apart(narrowed), "so it does when cookies.session names only the app's own cookie")


def log_in(action: str, _name: str) -> Request:
    """This is how a browser without JavaScript calls a server action."""
    parts = (f'--part\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n'
             for name, value in ((action, ""), ("password", PASSWORD)))
    return Request("/login", {"Content-Type": "multipart/form-data; boundary=part", "Origin": f"http://{HOST}"},
                   f"{''.join(parts)}--part--\r\n".encode())


@contextmanager
def served(_proxy_port: int) -> Iterator[App]:
    with newsroom() as site, built_and_started(site) as origin:
        styles = as_stranger(origin, "/").find(r'href="([^"]+\.css)"')
        yield replace(app_for_audience("Next.js", site, origin.port, "/unused.css"), preset="nextjs",
                      files=[Request(styles, ANY)], member_forms=[],
                      login=Form(Request("/login"), r'name="(\$ACTION_ID_\w+)"', log_in, "Hello editor"))


def run(targets: Targets) -> None:
    def as_page(name: str) -> Page:
        return as_stranger(proxy, f"/articles/{name}")

    def as_data(name: str) -> Page:
        return as_stranger(proxy, f"/articles/{name}?_rsc", {"RSC": "1"})

    with (newsroom() as site, built_and_started(site) as origin, behind_preset("nextjs", origin.port) as proxy,
          chromium(f"http://127.0.0.1:{proxy.port}") as tab):
        site.add_article("linked", OLD)
        site.add_article("index", "the archive")
        check_navigation(tab, "/", "_rsc=", "text/x-component", targets)
        check_navigation(tab, "/archive/index", "/_next/data/", "application/json", targets)

        editor = Editor(tab)
        as_stranger(proxy, "/login")
        editor.log_in()
        was_cached = any(each.url.endswith("/login") and not each.waited for each in tab.fetched())
        targets.check(was_cached and "Hello editor" in tab.text() and
                      as_stranger(proxy, "/desk").url.endswith("/login"),
                      "logging in by a server action, on a form from the cache")
        as_editor = with_cookies_of(tab, proxy)
        editor.write("linked", NEW)
        targets.check(NEW in as_editor("/articles/linked").text, "a form posts, and the editor sees the edit at once")

        as_page("dormant")
        with edits_showing_within(stated_bound("nextjs"), editor, [as_page, as_data], targets):
            check_sharing(site, proxy, as_editor, as_stranger(proxy, "/").find(r'href="([^"]+\.css)"'), targets)
            check_unmarked(proxy, "/api/caller", targets)
            check_middleware(proxy, as_editor, targets)
            check_drafts(tab, origin, proxy, targets)
        navigate(tab, "/")
        targets.check(NEW in tab.text(), "a link in Chromium then leads to the edited article")
        check_outage(origin, proxy, targets)
