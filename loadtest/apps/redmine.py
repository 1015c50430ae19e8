"""Debian's Redmine under Puma. It gives everyone a session, calls every page private, and has its own key header."""

import base64
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from loadtest.apps.audience import JSON, MEMBERS, PASSWORD, App, Form, compare_under_each_setting, form_post
from loadtest.apps.comparison import Request
from loadtest.apps.installs import SITES
from loadtest.harness.processes import free_port, running, scratch_folder
from loadtest.harness.report import Targets

FILES = ["/stylesheets/application.css", "/stylesheets/responsive.css", "/javascripts/application.js", "/favicon.ico"]
FILES_ROUTE = {"path": ["/stylesheets/*", "/javascripts/*", "/images/*", "/favicon.ico"], "ttl": "10m",
               "cookies": {"session": []}}


def forced(*paths: str) -> dict[str, list[object]]:
    """A forced route takes no notice of a session or a password, unless it is told to."""
    return {"routes": [{"path": paths, "ttl": "30s", "ttl_mode": "force", "cookies": {"bypass": ["Redmine"]},
                        "headers": {"bypass": ["Authorization"]}}]}


def form(path: str, thanks: str, fields: dict[str, str], name_field: str = "username") -> Form:
    return Form(Request(path), r'name="csrf-token" content="([^"]+)"',
                lambda token, name: form_post(path, {"authenticity_token": token, name_field: name, **fields}), thanks)


@contextmanager
def served(_proxy_port: int = 0) -> Iterator[App]:
    port, keys = free_port(), {name: secrets.token_hex(20) for name in MEMBERS}
    basic = base64.b64encode(f"{keys['editor']}:any".encode()).decode()
    # A forced route drops cookies, so the pages that start a session, /issues.json among them, are not forced.
    api = forced("/issues/*.json", "/my/account.json")
    # Redmine checks the token before the fields, and answers a bad one with 422. Fields that it refuses change
    # nothing, so the pages that are compared stay the same.
    app = App(
        "Redmine", port, visits=200,  # its renders are slow
        pages=[*map(Request, ("/", "/issues/1")), Request("/issues/2.json", JSON),
               *map(Request, ("/projects/open", "/issues/2", "/issues/3"))],
        files=[Request(path, {"Accept": "*/*"}) for path in FILES],
        personal=[Request("/issues/7"), Request("/attachments/download/1/notes.js"),
                  *(Request(path, JSON) for path in ("/issues.json", "/issues/7.json", "/my/account.json"))],
        keys=[{"X-Redmine-API-Key": keys["member-a"]}, {"X-Redmine-API-Key": keys["member-b"]},
              {"Authorization": f"Basic {basic}"}],
        login=form("/login", "Logged in as", {"password": PASSWORD}),
        guest_forms=[form("/login", "Invalid user or password", {"password": "wrong"}),
                     form("/account/lost_password", "Unknown user", {}, "mail")],
        member_forms=[form("/my/password", "Wrong password", {"password": "wrong"}),
                      form("/my/account", "Email is invalid", {"_method": "put"}, "user[mail]")],
        tail=[Request(f"/issues/{number}") for number in range(10, 50)],
        more_settings={"force on the API": api}, hand_written={"routes": [FILES_ROUTE, *api["routes"]]})
    with scratch_folder() as folder:
        for name in ("config", "files", "log", "public", "tmp"):
            (folder / name).mkdir()
        (folder / "config" / "secret_key.txt").write_text(secrets.token_hex(32))
        (folder / "config" / "database.yml").write_text(json.dumps({"production": {
            "adapter": "sqlite3", "database": str(folder / "redmine.db"), "timeout": 30000}}))
        # Debian looks for an instance's folder by this name, under /usr/share/redmine/instances.
        env = {"REDMINE_INSTANCE": f"../../../..{folder}", "SITE_PASSWORD": PASSWORD, "SITE_KEYS": json.dumps(keys)}
        with running(["puma", "--config", "-", "--environment", "production", "--threads", "8:8",
                      "--bind", f"tcp://127.0.0.1:{port}", SITES / "redmine" / "config.ru"], port, env=env):
            yield app


def run(targets: Targets) -> None:
    with served() as app:
        compare_under_each_setting(app, targets)
