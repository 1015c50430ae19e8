"""Installs Debian's WordPress in a scratch folder, and serves it on loopback."""

import getpass
import secrets
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from loadtest.harness.processes import Server, free_port, running

PASSWORD = secrets.token_hex(12)


def call(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)


@contextmanager
def wordpress(folder: Path, home: str) -> Iterator[Server]:
    """Installs a site whose public address is `home`. Each render adds a byte to the file `renders`."""
    site, database_port, port = folder / "site", free_port(), free_port()
    call("cp", "-rL", "/usr/share/wordpress", site)
    (site / "wp-content" / "mu-plugins").mkdir()
    shutil.copy(Path(__file__).with_name("plugin.php"), site / "wp-content" / "mu-plugins")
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
            update_option('moderation_notify', 0); update_option('comments_notify', 0);
            $wp_rewrite->set_permalink_structure('/%postname%/'); delete_option('rewrite_rules');""")
        with running(["php", "-S", f"127.0.0.1:{port}", "-t", site], port,
                     env={"PHP_CLI_SERVER_WORKERS": "4"}) as server:
            yield server


def add_posts(folder: Path, titles: Sequence[str]) -> None:
    """The site in `folder` must be running."""
    call("php", "-r", f"""
        require '{folder}/site/wp-load.php';
        foreach (array_slice($argv, 1) as $title) {{
            wp_insert_post(['post_title' => $title, 'post_content' => "About the $title.", 'post_status' => 'publish']);
        }}""", *titles)
