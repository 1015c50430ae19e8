"""Nuxt from npm, as built for production. Only /offers, /about and the built files have caching headers."""

from collections.abc import Iterator
from contextlib import contextmanager

from loadtest.apps.audience import (ARTICLES, JSON, PASSWORD, TAIL, App, Form, compare_under_each_setting, form_post,
                                    key_of)
from loadtest.apps.comparison import Request
from loadtest.apps.installs import from_npm, node_env
from loadtest.harness.processes import free_port, running
from loadtest.harness.report import Targets


def form(page: str, action: str, thanks: str, **fields: str) -> Form:
    return Form(Request(page), r'name="token" value="([^"]+)"',
                lambda token, name: form_post(action, {"token": token, "name": name, **fields}), thanks)


@contextmanager
def served(_proxy_port: int = 0) -> Iterator[App]:
    port, output = free_port(), from_npm("nuxt", ["node_modules/.bin/nuxt", "build"]) / ".output"
    built = [f"/_nuxt/{file.name}" for kind in ("css", "js")
             for file in sorted((output / "public" / "_nuxt").glob(f"*.{kind}"))[:2]]
    forms = [form("/contact", "/api/contact", "Thanks"), form("/login", "/api/login", "Wrong password", password="no")]
    app = App(
        "Nuxt", port, preset="nuxt", wrongly_public=[Request("/about")],
        pages=[Request(path) for path in ("/", "/offers", *(f"/articles/{name}" for name in ARTICLES))],
        tail=[Request(f"/articles/{name}") for name in TAIL],
        files=[Request(path, {"Accept": "*/*"}) for path in (*built, "/_nuxt/builds/latest.json", "/robots.txt")],
        personal=[Request("/about"), Request("/account"), Request("/api/me", JSON), Request("/api/orders", JSON)],
        keys=[{"X-Shop-Access-Key": key_of("member-a")}, {"X-Shop-Access-Key": key_of("member-b")},
              {"Authorization": f"Bearer {key_of('editor')}"}],
        login=form("/login", "/api/login", "An order of", password=PASSWORD), guest_forms=forms, member_forms=forms)
    with running(["node", output / "server" / "index.mjs"], port,
                 env={**node_env(), "HOST": "127.0.0.1", "PORT": str(port), "SITE_PASSWORD": PASSWORD}):
        yield app


def run(targets: Targets) -> None:
    with served() as app:
        compare_under_each_setting(app, targets)
