"""graphql-yoga from npm. It sends no caching headers, and one URL gives JSON or the GraphiQL page by Accept."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlencode

from loadtest.apps.audience import ARTICLES, JSON, PASSWORD, TAIL, App, Form, compare_under_each_setting, key_of
from loadtest.apps.comparison import Request
from loadtest.apps.installs import from_npm, node_env
from loadtest.harness.processes import free_port, running
from loadtest.harness.report import Targets

TOKEN = r'"token":"([^"]+)"'


def by_get(query: str, headers: dict[str, str] = JSON) -> Request:
    return Request("/graphql?" + urlencode({"query": query}), headers)


def by_post(query: str) -> Request:
    return Request("/graphql", {**JSON, "Content-Type": "application/json"}, json.dumps({"query": query}).encode())


def log_in(token: str, name: str) -> Request:
    return by_post(f'mutation {{ logIn(token: "{token}", name: "{name}", password: "{PASSWORD}") }}')


def contact(token: str, name: str) -> Request:
    return by_post(f'mutation {{ contact(token: "{token}", name: "{name}") }}')


@contextmanager
def served(_proxy_port: int = 0) -> Iterator[App]:
    port = free_port()
    forms = [Form(by_get(f'{{ token(form: "{name}") }}'), TOKEN, contact, "Thanks") for name in ("contact", "review")]
    app = App(
        "graphql-yoga", port,
        pages=[by_get(f'{{ article(name: "{name}") }}') for name in ARTICLES],
        tail=[by_get(f'{{ article(name: "{name}") }}') for name in TAIL],
        hand_written={"defaults": {"ttl": "1m", "headers": {"key": ["Accept"], "credentials": ["X-User-Token"]}}},
        files=[Request("/graphql")],
        # The last has each visitor's usual Accept, so a browser gets HTML and a program gets JSON.
        personal=[by_get("{ me }"), by_get("{ orders }"), by_post("{ me orders }"),
                  by_get('{ byAccept: article(name: "alder") }', {})],
        keys=[{"X-User-Token": key_of("member-a")}, {"X-User-Token": key_of("member-b")},
              {"Authorization": f"Bearer {key_of('editor')}"}],
        login=Form(by_get('{ token(form: "login") }'), TOKEN, log_in, "Hello"), guest_forms=forms, member_forms=forms)
    with running(["node", from_npm("yoga") / "server.js"], port,
                 env={**node_env(), "NODE_ENV": "production", "PORT": str(port), "SITE_PASSWORD": PASSWORD}):
        yield app


def run(targets: Targets) -> None:
    with served() as app:
        compare_under_each_setting(app, targets)
