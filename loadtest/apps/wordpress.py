"""Debian's WordPress behind its preset: a herd, an editor, a commenter, a stranger and a purge plugin."""

import asyncio
import json
import random
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from loadtest.apps.audience import ANY, ARTICLES, JSON, TAIL, App, Form, form_post
from loadtest.apps.checks import behind_preset, check_herd, check_strangers
from loadtest.apps.comparison import HOST, Request
from loadtest.apps.edits import BUSY, NEW, OLD, QUIET, edits_showing_within, stated_bound
from loadtest.apps.sites.wordpress.install import PASSWORD, add_posts, wordpress
from loadtest.harness.browser import Browser
from loadtest.harness.client import get, herd
from loadtest.harness.processes import Server, free_port, scratch_folder
from loadtest.harness.report import Targets, duration, percentile, print_table

CLIENTS = 100


class Editor(Browser):
    def __init__(self, home: str) -> None:
        super().__init__(home)
        self._posts: dict[str, str] = {}
        self.open("/wp-login.php")
        self.dashboard = self.submit("/wp-login.php", {"log": "editor", "pwd": PASSWORD, "testcookie": "1"})
        self.nonce = {"X-WP-Nonce": self.open("/wp-admin/admin-ajax.php?action=rest-nonce").text}

    def save(self, route: str, fields: dict[str, str]) -> str:
        return f"{json.loads(self.submit(f'/wp-json/wp/v2/{route}', fields, self.nonce).body)['id']}"

    def publish(self, name: str, text: str = OLD, **more: str) -> str:
        self._posts[name] = self.save("posts", {"title": name, "content": text, "status": "publish", **more})
        return self._posts[name]

    def write(self, name: str, text: str) -> None:
        self.save(f"posts/{self._posts[name]}", {"content": text})

    def delete(self, name: str) -> None:
        self.save(f"posts/{self._posts[name]}?_method=DELETE", {})


def compare_herds(origin: Server, proxy: Server, renders: Path, targets: Targets) -> None:
    host = f"127.0.0.1:{proxy.port}"
    asyncio.run(herd(origin.port, 8, host=host))  # PHP compiles its files on first use
    rows = []
    for name, entrance in (("WordPress alone", origin), ("herdless, cold", proxy), ("herdless, warm", proxy)):
        renders.write_bytes(b"")
        answers = asyncio.run(herd(entrance.port, CLIENTS, host=host))
        seconds = [answer.seconds for answer in answers]
        rows.append([name, sum(answer.ok for answer in answers), renders.stat().st_size,
                     duration(percentile(seconds, 0.5)), duration(max(seconds))])
    print_table(f"{CLIENTS} clients at once on WordPress's front page",
                ["Through", "Answered", "Renders", "Median", "Slowest"], rows)
    targets.check(rows[1][1:3] == [CLIENTS, 1], "a herd on the front page is one render")


def purge_as_plugins_do(port: int, editor: Editor, stranger: Browser, targets: Targets) -> None:
    """The requests are those of Proxy Cache Purge and W3 Total Cache, which Debian does not have."""
    def purge(target: str, *lines: str, host: str = f"127.0.0.1:{port}", source: str = "") -> int:
        return asyncio.run(get(port, target, lines, host=host, method="PURGE", source=source)).status

    post = editor.publish("purged")
    stranger.open("/purged/")
    targets.check(purge("/purged/", source="127.0.0.2") == 403 and stranger.open("/purged/", b"").status == 200 and
                  not stranger.open("/purged/").waited, "a stranger's PURGE or empty POST evicts nothing")
    purges: dict[str, Callable[[], int]] = {
        "one page": lambda: purge("/purged/", "X-Purge-Method: default"),
        "a tag": lambda: purge("/", "X-Purge-Method: tags", f"X-Cache-Tags-Pattern: home|p-{post}"),
        "a pattern": lambda: purge("/purged/.*", "X-Purge-Method: regex"),
        "one page without its port": lambda: purge("/purged/", host="127.0.0.1"),
        "everything": lambda: purge("/.*", host="127.0.0.1")}
    for kind, send in purges.items():
        text = f"after {kind}."
        editor.write("purged", text)
        targets.check(text not in stranger.open("/purged/").text and send() == 200 and
                      text in stranger.open("/purged/").text, f"an edit shows at once after a plugin's purge of {kind}")
    editor.delete("purged")
    targets.check(purge("/purged/") == 200 and stranger.open("/purged/").status == 404,
                  "a deletion shows at once after a plugin's purge")


def walk_through(home: str, editor: Editor, targets: Targets) -> None:
    commenter, reader, stranger = (Browser(home) for _ in range(3))
    post = editor.publish("News")
    editor.write("News", NEW)
    own, public = editor.open("/news/"), stranger.open("/news/")
    targets.check(NEW in own.text and NEW in public.text, "editing")
    targets.check("wpadminbar" in own.text and "wpadminbar" in editor.open("/news/").text and
                  "wpadminbar" not in public.text + stranger.open("/news/").text,
                  "the editor's pages and the stranger's stay apart, whoever asks first")

    preview = f"/?p={editor.publish('Draft', 'not ready', status='draft')}&preview=true"
    targets.check("not ready" in editor.open(preview).text and stranger.open(preview).status == 404,
                  "a preview is the editor's alone")

    upload = random.Random(1).randbytes(750_000).hex().encode()
    media = editor.open("/wp-json/wp/v2/media", upload, {
        **editor.nonce, "Content-Type": "text/plain", "Content-Disposition": "attachment; filename=notes.txt"})
    targets.check(stranger.open(json.loads(media.body)["source_url"]).body == upload, "uploading 1.5 MB")

    thanks = commenter.submit("/wp-comments-post.php", {
        "comment_post_ID": post, "comment": "well said", "author": "commenter", "email": "own@example.com",
        "wp-comment-cookies-consent": "yes"})
    targets.check("well said" in thanks.text and "own@example.com" in thanks.text, "commenting")
    for page, how in (("/hello-world/?new", ""), ("/hello-world/?public", ", even on a page marked public")):
        targets.check("own@example.com" in commenter.open(page).text and
                      "own@example.com" not in stranger.open(page).text and
                      "own@example.com" in commenter.open(page).text, f"a commenter's address stays theirs{how}")

    editor.publish("Locked", "members only", password="sesame")
    unlocked = reader.submit("/wp-login.php?action=postpass", {"post_password": "sesame"},
                             {"Referer": f"{home}/locked/"})
    targets.check("members only" in unlocked.text and "members only" not in stranger.open("/locked/").text,
                  "an unlocked post stays locked for a stranger")

    for page, how in (("/sample-page/", ""), ("/sample-page/?public", ", even those marked public")):
        greetings = [stranger.open(page, headers={"Cookie": cookie}).find(r"Welcome, (\w+)</p>")
                     for cookie in ("club_member=one", "_ga=1", "club_member=two")]
        targets.check(greetings == ["one", "guest", "two"], f"a plugin's own cookie keeps its pages apart{how}")
    targets.check(all(cart in stranger.open(page, headers={"Cart-Token": cart}).text
                      for page in ("/wp-json/shop/cart", "/?rest_route=/shop/cart") for cart in ("one", "two")),
                  "a plugin's API with no cache headers is not shared")

    emptied = stranger.open("/?rest_route=/wp/v2/posts", headers={"X-HTTP-Method-Override": "HEAD"})
    targets.check(emptied.outcome == "BYPASS" and "News" in stranger.open("/?rest_route=/wp/v2/posts").text,
                  "an overridden method does not empty the API's page")
    stranger.open("/wp-includes/css/dashicons.min.css")
    targets.check(editor.open("/wp-includes/css/dashicons.min.css").outcome == "HIT",
                  "files are hits for the editor too")


@contextmanager
def served(_proxy_port: int) -> Iterator[App]:
    """Each member is a session of the editor's."""
    tail = TAIL[:40]
    login = form_post("/wp-login.php", {"log": "editor", "pwd": PASSWORD, "redirect_to": f"http://{HOST}/"})
    with scratch_folder() as folder, wordpress(folder, f"http://{HOST}") as origin:
        add_posts(folder, [*tail, *ARTICLES])
        yield App(
            "WordPress", origin.port, preset="wordpress", visits=200,  # its renders are slow
            pages=[Request("/"), *(Request(f"/{name}/") for name in ARTICLES)],
            tail=[Request(f"/{name}/") for name in tail],
            files=[Request(f"/wp-includes/{file}", ANY) for file in ("css/dashicons.min.css", "js/wp-embed.js")],
            personal=[Request("/sample-page/"), Request("/wp-admin/tools.php"), Request("/wp-json/shop/cart", JSON)],
            keys=[{"Cart-Token": secrets.token_hex(8)} for _ in range(3)],
            login=Form(Request("/wp-login.php"), 'name="(testcookie)"', lambda *_: login, "wpadminbar"),
            guest_forms=[], member_forms=[], unimportant=r'"time":"\d+"|\nSet-Cookie: wp-settings-time-1 \d+')


def run(targets: Targets) -> None:
    port = free_port()
    home = f"http://127.0.0.1:{port}"
    with scratch_folder() as folder, wordpress(folder, home) as origin, \
            behind_preset("wordpress", origin.port, port) as proxy:
        renders = folder / "renders"
        compare_herds(origin, proxy, renders, targets)
        editor = Editor(home)
        targets.check(editor.dashboard.url.endswith("/wp-admin/") and "Dashboard" in editor.dashboard.text,
                      "logging in")
        stranger = Browser(home)
        purge_as_plugins_do(port, editor, stranger, targets)  # first, since it purges everything
        for name in BUSY + QUIET:
            editor.publish(name)
        feed = stranger.open("/feed/").text
        with edits_showing_within(stated_bound("wordpress"), editor, [lambda name: Browser(home).open(f"/{name}/")],
                                  targets):
            targets.check(NEW in editor.open(f"/{BUSY[0]}/").text, "the editor sees an edit at once")
            check_herd(proxy, "/hello-world/", lambda: renders.stat().st_size, targets)
            walk_through(home, editor, targets)
            check_strangers(proxy, ["/", "/news/", "/category/uncategorized/", "/wp-includes/js/wp-embed.js"], targets)
        targets.check(QUIET[1] in feed and QUIET[1] not in stranger.open("/feed/").text,
                      "the feed has lost a deleted post by then")
