"""Debian's Django under gunicorn, behind config/django.yaml and config/json-api.yaml."""

import argparse
import asyncio
import secrets

from loadtest.harness.browser import Browser
from loadtest.harness.client import herd
from loadtest.harness.processes import free_port, running, scratch_folder, shipped_config
from loadtest.harness.report import Targets

PASSWORD = secrets.token_hex(12)
TOKEN = r'name="csrfmiddlewaretoken" value="(\w+)"'


def browse_site(home: str, targets: Targets) -> None:
    editor, writer, stranger = (Browser(home) for _ in range(3))
    login = editor.open("/admin/")
    index = editor.submit(login.url, {"username": "editor", "password": PASSWORD,
                                      "csrfmiddlewaretoken": login.find(TOKEN)})
    targets.check("Site administration" in index.text, "logging in")
    targets.check("editor" in editor.open("/?new").text and "AnonymousUser" in stranger.open("/?new").text and
                  "editor" in editor.open("/?new").text, "the editor's page and the stranger's stay apart")

    first_tab = writer.open("/contact/").find(TOKEN)
    writer.open("/contact/?second-tab")
    thanks = writer.submit("/contact/", {"text": "a note", "csrfmiddlewaretoken": first_tab})
    targets.check(thanks.text == "Thanks for a note", "a form still posts after another tab has opened it")
    targets.check(writer.open("/").outcome == "HIT", "a CSRF cookie alone costs no hit")
    targets.check("in de" in stranger.open("/", headers={"Cookie": "django_language=de"}).text and
                  "in en" in stranger.open("/").text, "the language cookie selects its own copy")


def call_api(home: str, targets: Targets) -> None:
    client = Browser(home)
    targets.check([client.open("/api/items").outcome for _ in range(2)] == ["MISS", "HIT"], "a public list is cached")
    client.open("/api/items", b"first second")
    targets.check("second" in client.open("/api/items").text, "a POST is seen by the next GET")
    callers = [client.open("/api/me", headers={"Authorization": name}).text for name in ("one", "two")]
    targets.check("one" in callers[0] and "two" in callers[1] and "null" in client.open("/api/me").text and
                  client.open("/api/me?access_token=a").outcome == "BYPASS", "each caller sees only their own")


def main() -> Targets:
    targets = Targets()
    port = free_port()
    with scratch_folder() as folder, running(
            ["gunicorn", "--preload", "--workers", 4, "--bind", f"127.0.0.1:{port}", "loadtest.apps.django_site"],
            port, env={"SITE_FOLDER": str(folder), "SITE_PASSWORD": PASSWORD}):
        with shipped_config("django.yaml", port) as proxy:
            answers = asyncio.run(herd(proxy.port, 100, host=f"127.0.0.1:{proxy.port}"))
            renders = (folder / "renders").stat().st_size
            targets.check(renders == 1 and all(answer.ok for answer in answers), f"100 clients, {renders} render")
            browse_site(f"http://127.0.0.1:{proxy.port}", targets)
        with shipped_config("json-api.yaml", port) as proxy:
            call_api(f"http://127.0.0.1:{proxy.port}", targets)
    return targets


if __name__ == "__main__":
    argparse.ArgumentParser(prog="loadtest/run apps", description=__doc__).parse_args()
    main().finish()
