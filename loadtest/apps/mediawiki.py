"""Debian's MediaWiki behind its preset, sending its own purges: articles, templates and uploads, and then TLS."""

import asyncio
import html
import re
import struct
import subprocess
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loadtest.apps.audience import ANY, ARTICLES, JSON, TAIL, App, Form, form_post
from loadtest.apps.checks import behind_preset, check_herd, check_strangers
from loadtest.apps.comparison import HOST, Request
from loadtest.apps.edits import BUSY, NEW, OLD, QUIET, edits_showing_within, stated_bound
from loadtest.apps.sites.mediawiki.install import PASSWORD, Wiki
from loadtest.harness.browser import Browser, Page
from loadtest.harness.client import get
from loadtest.harness.processes import Server, free_port, scratch_folder
from loadtest.harness.report import Targets

INDEX = "/w/index.php?title="
LOGGED_IN = '"wgUserName":"Editor"'


def hidden_fields(form: Page) -> dict[str, str]:
    tags = (dict(re.findall(r"""(\w+)=["']([^"']*)""", tag)) for tag in re.findall(r"<input[^>]*>", form.text))
    return {tag["name"]: html.unescape(tag.get("value", "")) for tag in tags
            if tag.get("type") == "hidden" and tag["name"] != "title"}


class Author(Browser):
    """Uses the wiki's own forms."""

    def fill(self, page: str, fields: dict[str, str]) -> Page:
        return self.submit(INDEX + page, {**hidden_fields(self.open(INDEX + page)), **fields})

    def log_in(self) -> bool:
        return LOGGED_IN in self.fill("Special:UserLogin&returnto=Special:BlankPage",
                                      {"wpName": "Editor", "wpPassword": PASSWORD}).text

    def write(self, title: str, text: str) -> None:
        self.fill(f"{title}&action=submit", {"wpTextbox1": text, "wpSave": "1"})

    def delete(self, title: str) -> None:
        self.fill(f"{title}&action=delete", {"wpConfirmB": "1", "wpReason": "withdrawn"})

    def send_file(self, name: str, content: bytes) -> None:
        form = self.open(f"{INDEX}Special:Upload")
        self.upload(form.url, {**hidden_fields(form), "wpDestFile": name, "wpIgnoreWarning": "1", "wpUpload": "1"},
                    "wpUploadFile", name, content)


def grey_png(width: int, height: int) -> bytes:
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0),
              b"IDAT" + zlib.compress((b"\0" + b"\x80" * width) * height), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)


def is_stored(stranger: Browser, page: str) -> bool:
    """Asks twice, so that a later change has a copy to displace."""
    return stranger.open(page).status == 200 and not stranger.open(page).waited


def check_edits(editor: Author, stranger: Browser, title: str, how: str, targets: Targets) -> None:
    page = f"/wiki/{title}"
    missing = stranger.open(page).status == 404
    editor.write(title, OLD)
    targets.check(missing and is_stored(stranger, page), f"a new article shows at once{how}")
    editor.write(title, NEW)
    targets.check(NEW in stranger.open(page).text and is_stored(stranger, page),
                  f"an edit shows at once{how}")
    editor.delete(title)
    targets.check(stranger.open(page).status == 404, f"a deletion shows at once{how}")


def check_privacy(port: int, editor: Author, targets: Targets) -> None:
    home = f"http://127.0.0.1:{port}"
    stranger, passer_by = Browser(home), Author(home)
    targets.check([LOGGED_IN in visitor.open("/wiki/Main_Page?new").text for visitor in (editor, stranger) * 2] ==
                  [True, False] * 2, "the editor's page and the stranger's stay apart, whoever asks first")
    who = "/w/api.php?action=query&meta=userinfo&format=json&smaxage=60"
    targets.check(["Editor" in visitor.open(who).text for visitor in (editor, stranger) * 2] == [True, False] * 2,
                  "so do their answers from the API")
    passer_by.write("Corner", "a passing remark")
    targets.check(all("a passing remark" in visitor.open("/wiki/Corner").text for visitor in (passer_by, stranger)),
                  "editing without an account")
    caller = asyncio.run(get(port, "/w/api.php?action=query&meta=userinfo&format=json", host=f"127.0.0.1:{port}",
                             source="127.0.0.2"))
    targets.check(b'"127.0.0.2"' in caller.body, "the wiki knows such an editor by their own address")


def check_eviction(proxy: Server, stranger: Browser, targets: Targets) -> None:
    page = "/wiki/Main_Page"
    refusal = asyncio.run(get(proxy.port, page, host=f"127.0.0.1:{proxy.port}", method="PURGE", source="127.0.0.2"))
    targets.check(refusal.status == 403 and not stranger.open(page).waited,
                  "a stranger's PURGE gets 403 and evicts nothing")
    targets.check(stranger.open(page, b"").status == 200 and not stranger.open(page).waited,
                  "a stranger's empty POST evicts nothing")


def check_lifetimes(stranger: Browser, targets: Targets) -> None:
    """MediaWiki asks for five hours, on the understanding that the cache gets its purges."""
    headers = stranger.open("/wiki/Main_Page").headers
    left = re.search(r"ttl=(\d+)", headers["Cache-Status"])
    targets.check(left is not None and int(left[1]) <= 600, "an article is kept for 10 minutes at most")
    control = headers["Cache-Control"]
    targets.check(not re.search(r"max-?age=[1-9]", control), f"caches further on, which get no purges, see {control}")


def check_template(wiki: Wiki, editor: Author, stranger: Browser, targets: Targets) -> None:
    editor.write("Template:Notice", OLD)
    editor.write("Framed", "{{Notice}}")
    stored = is_stored(stranger, "/wiki/Framed")
    time.sleep(1)  # MediaWiki compares whole seconds to find the pages that a template has outdated
    editor.write("Template:Notice", NEW)
    wiki.run_jobs()
    targets.check(stored and NEW in stranger.open("/wiki/Framed").text,
                  "a changed template shows once the job queue has run")


def check_uploads(editor: Author, stranger: Browser, name: str, how: str, targets: Targets) -> None:
    first, second = grey_png(400, 400), grey_png(400, 200)
    editor.send_file(name, first)
    description = stranger.open(f"/wiki/File:{name}")
    # The page links to each with a timestamp, and articles without.
    files, thumbnails = ([link, link.partition("?")[0]] for link in (
        description.find(rf'src="(/w/images/\w/\w\w/{name}[^"]*)"'),
        description.find(rf'src="(/w/images/thumb/[^"]*/120px-{name}[^"]*)"')))

    def shows(picture: bytes, thumbnail_height: int) -> bool:
        size = struct.pack(">II", 120, thumbnail_height)
        return (all(stranger.open(file).body == picture for file in files) and
                all(stranger.open(thumbnail).body[16:24] == size for thumbnail in thumbnails) and
                all(is_stored(stranger, link) for link in files + thumbnails))

    targets.check(shows(first, 120), f"uploading a picture{how}")
    editor.send_file(name, second)
    targets.check(shows(second, 60), f"a file that is uploaded again shows at once{how}, and so does its thumbnail")
    editor.delete(f"File:{name}")
    targets.check(all(stranger.open(link).status == 404 for link in files + thumbnails),
                  f"a deleted file and its thumbnail go at once{how}")


def check_tls(wiki: Wiki, folder: Path, targets: Targets) -> None:
    """Visitors come by https, and purges by http on another port."""
    certificate, key, port, tls_port = folder / "cert.pem", folder / "key.pem", free_port(), free_port()
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-days", "1", "-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1",
                    "-keyout", key, "-out", certificate], check=True, capture_output=True)
    home = f"https://127.0.0.1:{tls_port}"
    listen = [f"127.0.0.1:{port}", {"address": f"127.0.0.1:{tls_port}",
                                    "tls": {"cert": str(certificate), "key": str(key)}}]
    with wiki.serve(home, port) as origin, behind_preset("mediawiki", origin.port, port, {"listen": listen}):
        editor, stranger = Author(home, certificate), Browser(home, certificate)
        targets.check(editor.log_in(), "logging in over https")
        check_edits(editor, stranger, "Secure", " over https", targets)
        check_uploads(editor, stranger, "Secure.png", " over https", targets)


@contextmanager
def served(proxy_port: int) -> Iterator[App]:
    """Each member is a session of the editor's."""
    popular, tail = [name.capitalize() for name in ARTICLES], [name.capitalize() for name in TAIL[:30]]
    login = f"{INDEX}Special:UserLogin"
    files = ["/w/load.php?lang=en&modules=skins.vector.styles.legacy&only=styles&skin=vector",
             "/w/resources/lib/jquery/jquery.js", "/w/resources/assets/poweredby_mediawiki_88x31.png"]
    with scratch_folder() as folder:
        wiki = Wiki(folder)
        with wiki.serve(f"http://{HOST}", proxy_port) as origin:
            wiki.add_articles([*popular, *tail])
            yield App(
                "MediaWiki", origin.port, preset="mediawiki", visits=200,  # its renders are slow
                pages=[Request(f"/wiki/{title}") for title in ("Main_Page", *popular)],
                tail=[Request(f"/wiki/{title}") for title in tail], files=[Request(path, ANY) for path in files],
                personal=[Request("/wiki/Alder"), Request("/w/api.php?action=query&meta=userinfo&format=json", JSON)],
                login=Form(Request(login), r'value="(\w+\+\\)"', lambda token, _: form_post(
                    login, {"wpName": "Editor", "wpPassword": PASSWORD, "wpLoginToken": token, "wpEditToken": "+\\",
                            "authAction": "login"}), LOGGED_IN),
                keys=[], guest_forms=[], member_forms=[],
                unimportant=r'(?s)<!--.*?-->|"wgRequestId":"\w+"|"wgBackendResponseTime":\d+')


def run(targets: Targets) -> None:
    port = free_port()
    home = f"http://127.0.0.1:{port}"
    with scratch_folder() as folder:
        wiki = Wiki(folder)
        with wiki.serve(home, port) as origin, behind_preset("mediawiki", origin.port, port) as proxy:
            editor, stranger = Author(home), Browser(home)
            targets.check(editor.log_in(), "logging in")
            for title in BUSY + QUIET:
                editor.write(title, OLD)
            # MediaWiki purges /wiki/Title, and not this way to write it.
            unpurged = [lambda title: Browser(home).open(f"{INDEX}{title.capitalize()}&action=view")]
            with edits_showing_within(stated_bound("mediawiki"), editor, unpurged, targets):
                check_herd(proxy, "/wiki/Main_Page", wiki.requests, targets)
                check_eviction(proxy, stranger, targets)
                check_lifetimes(stranger, targets)
                check_privacy(port, editor, targets)
                check_edits(editor, stranger, "Caf%C3%A9_(C%2B%2B)", "", targets)
                check_uploads(editor, stranger, "Plain.png", "", targets)
                check_template(wiki, editor, stranger, targets)
                styles = html.unescape(stranger.open("/wiki/Main_Page").find(r'"stylesheet" href="([^"]+)"'))
                check_strangers(proxy, ["/wiki/Main_Page", "/wiki/Corner", f"{INDEX}Corner&action=history", styles,
                                        "/w/resources/assets/poweredby_mediawiki_88x31.png"], targets)
                check_tls(wiki, folder, targets)
            purges = origin.output.read_text().count("[501]")  # how PHP's server logs a method that it lacks
            targets.check(purges == 0, f"{purges} PURGE requests reach the app")
