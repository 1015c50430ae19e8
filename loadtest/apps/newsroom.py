"""The small site that sites/ has in each framework, and the checks that are the same for all of them.

/articles/NAME is shared. /login leads to /desk, where articles are changed. /greeting names the user although it
asks to be shared. /api/me names its caller, and /api/export is a download for the holder of a token.
"""

import os
import secrets
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from loadtest.apps.audience import ANY, ARTICLES, JSON, TAIL, App, Form, form_post
from loadtest.apps.checks import check_herd, check_strangers
from loadtest.apps.comparison import Request
from loadtest.apps.edits import BUSY, OLD, QUIET, edits_showing_within
from loadtest.harness.browser import Browser, Page
from loadtest.harness.processes import Server, accepts, free_port, running, scratch_folder, wait_until
from loadtest.harness.report import Targets

SITES = Path(__file__).parent / "sites"
PASSWORD = secrets.token_hex(12)
TOKEN = r'name="\w*_token" value="([^"]+)"'
PAGE_TYPES = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
STYLE, EXPORT = "p { color: navy }", "the subscribers"
Visitor = Callable[[str], Page]


class Newsroom:
    """The site's data, in the folder that the app is given as SITE_FOLDER."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = {"SITE_FOLDER": str(folder), "SITE_PASSWORD": PASSWORD}
        (folder / "public").mkdir()
        self._put("renders", "")
        self._put("export", EXPORT)
        for name in ("herd", "popular", "dormant", *BUSY, *QUIET):
            self.add_article(name, OLD)

    def _put(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def add_article(self, name: str, text: str) -> None:
        self._put(f"articles/{name}", text)

    def add_stylesheet(self, path: str) -> None:
        self._put(f"public{path}", STYLE)

    def renders(self, article: str) -> int:
        return (self.folder / "renders").read_text().split().count(article)

    def served_by_php(self, site: str, **env: str) -> AbstractContextManager[Server]:
        port = free_port()
        return running(["php", "-d", "opcache.enable_cli=1", "-S", f"127.0.0.1:{port}", "-t", self.folder / "public",
                        SITES / site / "index.php"], port, env={**self.env, **env, "PHP_CLI_SERVER_WORKERS": "4"})


@contextmanager
def newsroom() -> Iterator[Newsroom]:
    with scratch_folder() as folder:
        yield Newsroom(folder)


def app_for_audience(name: str, site: Newsroom, port: int, stylesheet: str, token_field: str = "_token",
                     section: str = "articles") -> App:
    """The site has one user, so each member is a session of the editor's."""
    def form(path: str, **fields: str) -> Form:
        return Form(Request(path), TOKEN, lambda token, _: form_post(path, {token_field: token, **fields}),
                    "Hello editor")

    for article in (*ARTICLES, *TAIL):
        site.add_article(article, f"About the {article}.")
    site.add_stylesheet(stylesheet)
    return App(
        name, port, preset=name.lower(), files=[Request(stylesheet, ANY)],
        pages=[*(Request(f"/{section}/{article}") for article in ARTICLES), Request("/login")],
        tail=[Request(f"/{section}/{article}") for article in TAIL],
        personal=[Request("/greeting"), Request("/desk"), Request("/api/me", JSON), Request("/api/export", ANY)],
        keys=[{"X-Caller": secrets.token_hex(8)}, {"X-Caller": secrets.token_hex(8)},
              {"Authorization": f"Bearer {PASSWORD}"}],
        login=form("/login", user="editor", password=PASSWORD), guest_forms=[],
        member_forms=[form("/desk", name="draft", text=OLD)])


def as_stranger(proxy: Server, target: str, headers: dict[str, str] | None = None) -> Page:
    return Browser(f"http://127.0.0.1:{proxy.port}").open(target, headers=headers)


class Editor(Browser):
    def __init__(self, proxy: Server, token_field: str = "_token") -> None:
        super().__init__(f"http://127.0.0.1:{proxy.port}")
        self._token_field = token_field

    def fill(self, target: str, **fields: str) -> Page:
        return self.submit(target, {**fields, self._token_field: self.open(target).find(TOKEN)})

    def write(self, name: str, text: str) -> None:
        self.fill("/desk", name=name, text=text)

    def delete(self, name: str) -> None:
        self.fill("/desk", name=name)


def check_forms(proxy: Server, editor: Editor, targets: Targets) -> None:
    other_token = as_stranger(proxy, "/login").find(TOKEN)
    desk = editor.fill("/login", user="editor", password=PASSWORD)
    targets.check(desk.url.endswith("/desk") and "Hello editor" in desk.text and
                  as_stranger(proxy, "/desk").url.endswith("/login"), "logging in, after a stranger has seen the form")
    forged = editor.submit("/desk", {"name": "new", "text": "forged", "_token": other_token,
                                     "authenticity_token": other_token})
    editor.write("new", "just in")
    targets.check(forged.status in (403, 419, 422) and as_stranger(proxy, "/articles/new").text == "just in",
                  "a form posts with its own CSRF token, and not with a stranger's")


def check_apart(proxy: Server, as_editor: Visitor, page: str, targets: Targets) -> None:
    """`page` greets whoever asks. A stranger's copy may reach the editor, but never the reverse."""
    as_stranger(proxy, f"{page}?first=stranger")
    as_editor(f"{page}?first=stranger")
    own = [as_editor(page + query).text for query in ("", "?first=editor")]
    seen = [as_stranger(proxy, page + query).text for query in ("", "?first=editor", "?first=stranger")]
    targets.check(all("Hello editor" in text for text in own) and all("Hello stranger" in text for text in seen),
                  f"the editor's {page} reaches no stranger, whoever asks first, though the app marks it as shared")


def check_unmarked(proxy: Server, page: str, targets: Targets) -> None:
    """`page` repeats X-Caller, a header that herdless cannot know to be a credential."""
    targets.check(all(name in as_stranger(proxy, page, {"X-Caller": name}).text for name in ("one", "two", "three")),
                  f"{page}, for which the app sets no Cache-Control, is not cached")


def check_parts(proxy: Server, header: str, value: str, targets: Targets) -> None:
    """/parts has another form for this header, and does not say so in Vary."""
    def is_kept_apart(*order: str) -> bool:
        headers = {"whole": {"Accept": PAGE_TYPES}, "part": {"Accept": PAGE_TYPES, header: value}}
        pages = [as_stranger(proxy, f"/parts?{header}={order[0]}", headers[form]) for form in order * 2]
        return all(form in page.text for form, page in zip(order * 2, pages)) and not pages[-1].waited

    targets.check(is_kept_apart("whole", "part") and is_kept_apart("part", "whole"),
                  f"the answer to {header}: {value} is cached apart from the page, whichever comes first")


def check_outage(origin: Server, proxy: Server, targets: Targets) -> None:
    """Ends the app. /articles/dormant must have been left alone for the bound."""
    os.killpg(origin.process.pid, signal.SIGKILL)
    wait_until(lambda: not accepts(origin.port), "the app to end")
    page = as_stranger(proxy, "/articles/dormant")
    targets.check(page.status == 200 and OLD in page.text and page.outcome != "HIT",
                  "an expired page stands in while the app is down")


def check_sharing(site: Newsroom, proxy: Server, as_editor: Visitor, stylesheet: str, targets: Targets) -> None:
    check_herd(proxy, "/articles/herd", lambda: site.renders("herd"), targets)
    check_strangers(proxy, ["/articles/popular", stylesheet], targets)
    style = as_editor(stylesheet)
    targets.check(style.outcome == "HIT" and "color:" in style.text, "assets are hits for the editor too")
    check_apart(proxy, as_editor, "/greeting", targets)
    check_unmarked(proxy, "/api/me", targets)
    targets.check(as_stranger(proxy, "/api/export", {"Authorization": f"Bearer {PASSWORD}"}).text == EXPORT and
                  as_stranger(proxy, "/api/export").status == 401, "a download for a token reaches no stranger")


@contextmanager
def common_checks(site: Newsroom, proxy: Server, editor: Editor, stylesheet: str, bound: int,
                  targets: Targets) -> Iterator[None]:
    """The block runs with the editor logged in, while the bound passes."""
    site.add_stylesheet(stylesheet)
    check_forms(proxy, editor, targets)
    as_stranger(proxy, "/articles/dormant")
    with edits_showing_within(bound, editor, [lambda name: as_stranger(proxy, f"/articles/{name}")], targets):
        check_sharing(site, proxy, editor.open, stylesheet, targets)
        yield
