"""Debian's WordPress behind config/wordpress.yaml: a herd, an editor, a commenter and a stranger."""

import argparse
import asyncio
import getpass
import json
import random
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loadtest.harness.browser import Browser
from loadtest.harness.client import herd
from loadtest.harness.processes import (Server, free_port, raise_descriptor_limit, running, scratch_folder,
                                        shipped_config)
from loadtest.harness.report import Targets, duration, percentile, print_table

PASSWORD = secrets.token_hex(12)


def call(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)


@contextmanager
def wordpress(folder: Path, home: str) -> Iterator[Server]:
    """Installs a site whose public address is `home`. Each render adds a byte to the file `renders`."""
    site, database_port, port = folder / "site", free_port(), free_port()
    call("cp", "-rL", "/usr/share/wordpress", site)
    (site / "wp-config.php").write_text(f"""<?php
        define('DB_NAME', 'wp'); define('DB_USER', 'wp'); define('DB_PASSWORD', '{PASSWORD}');
        define('DB_HOST', '127.0.0.1:{database_port}'); $table_prefix = 'wp_';
        define('WP_HOME', '{home}'); define('WP_SITEURL', '{home}');
        define('WP_HTTP_BLOCK_EXTERNAL', true); define('DISABLE_WP_CRON', true);
        file_put_contents('{folder}/renders', '.', FILE_APPEND);
        require_once ABSPATH . 'wp-settings.php';""")
    (folder / "init.sql").write_text(
        f"CREATE DATABASE wp;\nGRANT ALL ON wp.* TO 'wp'@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n")
    database = ["--no-defaults", f"--datadir={folder}/db", f"--user={getpass.getuser()}"]
    call("mariadb-install-db", *database, "--skip-test-db")
    with running(["mariadbd", *database, f"--socket={folder}/db.sock", "--bind-address=127.0.0.1",
                  f"--port={database_port}", f"--init-file={folder}/init.sql"], database_port):
        call("php", "-r", f"""
            define('WP_INSTALLING', true); function wp_new_blog_notification() {{}}
            require '{site}/wp-load.php'; require ABSPATH . 'wp-admin/includes/upgrade.php';
            wp_install('A slow site', 'editor', 'editor@example.com', true, '', '{PASSWORD}');
            update_option('moderation_notify', 0); update_option('comments_notify', 0);""")
        with running(["php", "-S", f"127.0.0.1:{port}", "-t", site], port,
                     env={"PHP_CLI_SERVER_WORKERS": "4"}) as server:
            yield server


def walk_through(home: str, targets: Targets) -> None:
    editor, commenter, reader, stranger = (Browser(home) for _ in range(4))
    editor.open("/wp-login.php")
    dashboard = editor.submit("/wp-login.php", {"log": "editor", "pwd": PASSWORD, "testcookie": "1"})
    targets.check(dashboard.url.endswith("/wp-admin/") and "Dashboard" in dashboard.text, "logging in")
    nonce = {"X-WP-Nonce": editor.open("/wp-admin/admin-ajax.php?action=rest-nonce").text}

    def save(route: str, fields: dict[str, str]) -> str:
        return f"{json.loads(editor.submit(f'/?rest_route=/wp/v2/{route}', fields, nonce).body)['id']}"

    post = save("posts", {"title": "News", "content": "first words", "status": "publish"})
    save(f"posts/{post}", {"content": "second thoughts"})
    own, public = editor.open(f"/?p={post}"), stranger.open(f"/?p={post}")
    targets.check("second thoughts" in own.text and "second thoughts" in public.text, "editing")
    targets.check("wpadminbar" in own.text and "wpadminbar" in editor.open("/").text and
                  "wpadminbar" not in public.text + stranger.open("/").text,
                  "the editor's pages and the stranger's stay apart, whoever asks first")

    upload = random.Random(1).randbytes(750_000).hex().encode()
    media = editor.open("/?rest_route=/wp/v2/media", upload, {
        **nonce, "Content-Type": "text/plain", "Content-Disposition": "attachment; filename=notes.txt"})
    targets.check(stranger.open(json.loads(media.body)["source_url"]).body == upload, "uploading 1.5 MB")

    thanks = commenter.submit("/wp-comments-post.php", {
        "comment_post_ID": post, "comment": "well said", "author": "commenter", "email": "own@example.com",
        "wp-comment-cookies-consent": "yes"})
    targets.check("well said" in thanks.text and "own@example.com" in thanks.text, "commenting")
    targets.check("own@example.com" in commenter.open("/?p=1").text and
                  "own@example.com" not in stranger.open("/?p=1").text, "a commenter's address stays theirs")

    locked = save("posts", {"content": "members only", "status": "publish", "password": "sesame"})
    unlocked = reader.submit("/wp-login.php?action=postpass", {"post_password": "sesame"},
                             {"Referer": f"{home}/?p={locked}"})
    targets.check("members only" in unlocked.text and "members only" not in stranger.open(f"/?p={locked}").text,
                  "an unlocked post stays locked for a stranger")

    emptied = stranger.open("/?rest_route=/wp/v2/posts", headers={"X-HTTP-Method-Override": "HEAD"})
    targets.check(emptied.outcome == "BYPASS" and "News" in stranger.open("/?rest_route=/wp/v2/posts").text,
                  "an overridden method does not empty the API's page")
    stranger.open("/wp-includes/css/dashicons.min.css")
    targets.check(editor.open("/wp-includes/css/dashicons.min.css").outcome == "HIT",
                  "files are hits for the editor too")


def main(clients: int) -> Targets:
    targets = Targets()
    port = free_port()
    host = f"127.0.0.1:{port}"
    with scratch_folder() as folder, wordpress(folder, f"http://{host}") as origin:
        with shipped_config("wordpress.yaml", origin.port, port):
            asyncio.run(herd(origin.port, 8, host=host))  # PHP compiles its files on first use
            rows = []
            for name, entrance in (("WordPress alone", origin.port), ("herdless, cold", port),
                                   ("herdless, warm", port)):
                (folder / "renders").write_bytes(b"")
                answers = asyncio.run(herd(entrance, clients, host=host))
                seconds = [answer.seconds for answer in answers]
                rows.append([name, sum(answer.ok for answer in answers), (folder / "renders").stat().st_size,
                             duration(percentile(seconds, 0.5)), duration(max(seconds))])
            print_table(f"{clients} clients at once on the front page",
                        ["Through", "Answered", "Renders", "Median", "Slowest"], rows)
            targets.check(rows[1][1:3] == [clients, 1], "a herd on the front page is one render")
            walk_through(f"http://{host}", targets)
    return targets


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="loadtest/run wordpress", description=__doc__)
    parser.add_argument("--clients", type=int, default=100)
    raise_descriptor_limit()
    main(parser.parse_args().clients).finish()
