"""Debian's Django under gunicorn, behind its preset and behind config/json-api.yaml."""

import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from loadtest.apps.audience import ANY, ARTICLES, JSON, MEMBERS, TAIL, App, Form, form_post
from loadtest.apps.checks import behind_preset, check_herd, check_strangers
from loadtest.apps.comparison import Request
from loadtest.apps.edits import BUSY, NEW, OLD, QUIET, edits_showing_within, stated_bound
from loadtest.harness.browser import Browser
from loadtest.harness.processes import Server, free_port, running, scratch_folder, shipped_config
from loadtest.harness.report import Targets

PASSWORD = secrets.token_hex(12)
TOKEN = r'name="csrfmiddlewaretoken" value="(\w+)"'
STYLES = "/static/admin/css/base.css"


class Editor(Browser):
    def log_in(self) -> bool:
        form = self.open("/admin/")
        return "Site administration" in self.submit(
            form.url, {"username": "editor", "password": PASSWORD, "csrfmiddlewaretoken": form.find(TOKEN)}).text

    def write(self, name: str, text: str) -> None:
        form = self.open(f"/notes/{name}/edit/")
        self.submit(form.url, {"text": text, "csrfmiddlewaretoken": form.find(TOKEN)})

    def delete(self, name: str) -> None:
        self.write(name, "")


def browse_site(home: str, editor: Editor, targets: Targets) -> None:
    writer, stranger = Browser(home), Browser(home)
    for page, how in (("/?new", "whoever asks first"), ("/public/", "even if the view says public")):
        greeted = [visitor.open(page).find(r"Hello (\w+)") for visitor in (editor, stranger) * 2]
        targets.check(greeted == ["editor", "AnonymousUser"] * 2,
                      f"the editor's page and the stranger's stay apart, {how}")
    targets.check(stranger.open(STYLES).status == 200 and not editor.open(STYLES).waited,
                  "static files are hits for the editor too")

    first_tab = writer.open("/contact/").find(TOKEN)
    writer.open("/contact/?second-tab")
    thanks = writer.submit("/contact/", {"text": "a note", "csrfmiddlewaretoken": first_tab})
    targets.check(thanks.text == "Thanks for a note", "a form still posts after another tab has opened it")
    targets.check(Browser(home).open("/contact/").find(TOKEN) != Browser(home).open("/contact/").find(TOKEN),
                  "each stranger gets a CSRF token of their own")
    targets.check(not writer.open("/").waited, "a CSRF cookie alone costs no hit")
    targets.check(stranger.open("/", b"").status == 403 and not stranger.open("/").waited,
                  "a stranger's empty POST evicts nothing")
    targets.check("in de" in stranger.open("/", headers={"Cookie": "django_language=de"}).text and
                  "in en" in stranger.open("/").text, "the language cookie selects its own copy")

    editor.write("parts", "a part")
    targets.check(stranger.open("/notes/parts/", headers={"HX-Request": "true"}).text == "a part" and
                  stranger.open("/notes/parts/").text == "<main>a part</main>",
                  "htmx's part of a page is not taken for the page")
    for page, kind in (("/api/device", "an API with no cache headers"), ("/device/", "a view with @never_cache")):
        targets.check(all(name in stranger.open(page, headers={"X-Device": name}).text for name in ("one", "two")),
                      f"{kind} is not shared")


def call_api(home: str, targets: Targets) -> None:
    client = Browser(home)
    targets.check([client.open("/api/items").outcome for _ in range(2)] == ["MISS", "HIT"], "a public list is cached")
    client.open("/api/items", b"first second")
    targets.check("second" in client.open("/api/items").text, "a POST is seen by the next GET")
    callers = [client.open("/api/me", headers={"Authorization": name}).text for name in ("one", "two")]
    targets.check("one" in callers[0] and "two" in callers[1] and "null" in client.open("/api/me").text and
                  client.open("/api/me?access_token=a").outcome == "BYPASS", "each caller sees only their own")


def gunicorn(folder: Path, port: int, **env: str) -> AbstractContextManager[Server]:
    return running(
        ["gunicorn", "--preload", "--workers", 4, "--bind", f"127.0.0.1:{port}", "loadtest.apps.django_site"],
        port, env={"SITE_FOLDER": str(folder), "SITE_PASSWORD": PASSWORD, **env})


def form(path: str, thanks: str, name_field: str, **fields: str) -> Form:
    return Form(Request(path), TOKEN,
                lambda token, name: form_post(path, {"csrfmiddlewaretoken": token, name_field: name, **fields}), thanks)


@contextmanager
def served(_proxy_port: int) -> Iterator[App]:
    port, forms = free_port(), [form(path, "Thanks", "text") for path in ("/contact/", "/greeted/contact/")]
    with scratch_folder() as folder, gunicorn(folder, port, SITE_MEMBERS=" ".join(set(MEMBERS) - {"editor"})):
        for name in (*ARTICLES, *TAIL):
            (folder / f"{name}.note").write_text(f"About the {name}.")
        yield App(
            "Django", port, preset="django",
            pages=[Request(f"/{kind}/{name}/") for name in ARTICLES for kind in ("greeted", "notes")],
            tail=[Request(f"/greeted/{name}/") for name in TAIL],
            files=[Request(path, ANY) for path in (STYLES, "/static/admin/js/core.js", "/static/admin/img/search.svg")],
            personal=[Request("/greeted/alder/"), Request("/admin/"), Request("/api/me", JSON),
                      Request("/api/device", JSON)],
            keys=[{"X-Device": secrets.token_hex(8)}, {"X-Device": secrets.token_hex(8)},
                  {"Authorization": f"Bearer {secrets.token_hex(8)}"}],
            login=form("/admin/login/", "Site administration", "username", password=PASSWORD, next="/admin/"),
            guest_forms=forms, member_forms=forms)


def run(targets: Targets) -> None:
    port = free_port()
    with scratch_folder() as folder, gunicorn(folder, port), behind_preset("django", port) as proxy:
        home = f"http://127.0.0.1:{proxy.port}"
        editor, stranger = Editor(home), Browser(home)
        targets.check(editor.log_in(), "logging in")
        for name in BUSY + QUIET:
            editor.write(name, OLD)
        views = [lambda name: stranger.open(f"/notes/{name}/"), lambda name: stranger.open(f"/timed/{name}/")]
        with edits_showing_within(stated_bound("django"), editor, views, targets):
            targets.check(NEW in editor.open(f"/notes/{BUSY[0]}/").text, "the editor sees an edit at once")
            check_herd(proxy, "/", lambda: (folder / "renders").stat().st_size, targets)
            browse_site(home, editor, targets)
            check_strangers(proxy, ["/", "/notes/parts/", STYLES], targets)
            with shipped_config("json-api.yaml", port) as api:
                call_api(f"http://127.0.0.1:{api.port}", targets)
