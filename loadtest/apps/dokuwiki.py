"""Debian's DokuWiki under PHP's own server. It gives everyone a session, and says no-store on every page."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loadtest.apps.audience import (ANY, ARTICLES, MEMBERS, PASSWORD, TAIL, App, Form, compare_under_each_setting,
                                    form_post)
from loadtest.apps.comparison import Request
from loadtest.apps.installs import SITES
from loadtest.harness.processes import free_port, running, scratch_folder
from loadtest.harness.report import Targets

FILES = ["/lib/exe/css.php?t=dokuwiki", "/lib/exe/js.php?t=dokuwiki", "/lib/tpl/dokuwiki/images/logo.png",
         "/lib/tpl/dokuwiki/images/favicon.ico", "/lib/images/license/button/cc-by-sa.png"]
DATA_FOLDERS = ["pages/private", "attic", "media", "media_attic", "meta", "media_meta", "cache", "index", "locks",
                "tmp", "log"]
# A login sets a cookie whose name starts with DW. Every form is behind `do`.
HAND_WRITTEN = {"routes": [
    {"path": ["/lib/exe/css.php", "/lib/exe/js.php", "/lib/tpl/*", "/lib/images/*"], "ttl": "10m", "ttl_mode": "force"},
    {"path": "/doku.php", "ttl": "1m", "ttl_mode": "force", "cookies": {"bypass": ["DW*", "DOKU_PREFS"]},
     "query": {"bypass": ["do"]}, "headers": {"bypass": ["Authorization"]}}]}
# Each page has the time of its render. A reader needs neither a session nor the removal of a login that they lack.
UNIMPORTANT = r"(?<=&amp;)\d{10}\b|\nSet-Cookie: (DokuWiki \S+|DW\w+ deleted)"


def page(name: str) -> Request:
    return Request(f"/doku.php?id={name}")


def form(action: str, thanks: str, name_field: str, **fields: str) -> Form:
    return Form(page(f"start&do={action}"), r'name="sectok" value="(\w*)"', lambda token, name: form_post(
        "/doku.php?id=start", {"sectok": token, "do": action, name_field: name, **fields}), thanks)


def install(folder: Path) -> None:
    for name in ("conf", "sessions", *(f"data/{name}" for name in DATA_FOLDERS)):
        (folder / name).mkdir(parents=True)
    # The trail of visited pages is off. With it, no two readers get the same page.
    (folder / "conf" / "local.php").write_text(f"""<?php
        $conf['savedir'] = '{folder}/data'; $conf['useacl'] = 1; $conf['superuser'] = 'editor';
        $conf['breadcrumbs'] = 0; $conf['updatecheck'] = 0; $conf['dnslookups'] = 0;""")
    rules = ["* @ALL 1", "* @user 8", "private:* @ALL 0",
             *(f"private:{name} {name.replace('-', '%2d')} 8" for name in MEMBERS)]
    (folder / "conf" / "acl.auth.php").write_text("\n".join(rules))
    digest = hashlib.sha1(PASSWORD.encode()).hexdigest()
    (folder / "conf" / "users.auth.php").write_text(
        "".join(f"{name}:{digest}:{name}:{name}@site.test:user\n" for name in MEMBERS))
    for name in ("start", *ARTICLES, *TAIL, *(f"private/{name}" for name in MEMBERS)):
        (folder / "data" / "pages" / f"{name}.txt").write_text(f"====== {name} ======\n\nAbout {name}.\n")


@contextmanager
def served(_proxy_port: int = 0) -> Iterator[App]:
    port = free_port()
    app = App(
        "DokuWiki", port, visits=400, hand_written=HAND_WRITTEN, unimportant=UNIMPORTANT,
        pages=[page(name) for name in ("start", *ARTICLES)], tail=[page(name) for name in TAIL],
        files=[Request(path, ANY) for path in FILES],
        personal=[page("private:member-a"), page("private:editor"), page("start&do=admin")], keys=[],
        login=form("login", "Logged in as", "u", p=PASSWORD),
        # These change nothing, so the pages that are compared stay the same.
        guest_forms=[form("resendpwd", "find this user", "login", save="1")],
        member_forms=[form("profile", "password was wrong", "fullname", email="new@site.test", oldpass="wrong",
                           save="1")])
    with scratch_folder() as folder:
        install(folder)
        with running(["php", "-d", f"session.save_path={folder}/sessions", "-S", f"127.0.0.1:{port}",
                      "-t", "/usr/share/dokuwiki", SITES / "dokuwiki" / "router.php"], port,
                     env={"SITE_FOLDER": str(folder), "PHP_CLI_SERVER_WORKERS": "4"}):
            yield app


def run(targets: Targets) -> None:
    with served() as app:
        compare_under_each_setting(app, targets)
