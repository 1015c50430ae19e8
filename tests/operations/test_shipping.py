"""What leaves the repository: the metrics, the alert rules, the schema, and the installed files."""

import asyncio
import json
import os
import re
import signal
import subprocess
import unittest
import urllib.request

import jsonschema
import yaml

from loadtest.harness.client import get, herd
from loadtest.harness.processes import BINARY, ROOT, free_port, herdless, running, scratch_folder, wait_until
from loadtest.harness.slow_origin import SlowOrigin

PACKAGING = ROOT / "config" / "packaging"


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        raise AssertionError(done.stdout + done.stderr)
    return done.stdout


def calls_in(names):
    """Expands systemd's groups of system calls, such as @system-service."""
    calls = set()
    for name in names:
        if name.startswith("@"):
            members = re.findall(r"^ +([@\w-]+)$", output_of("systemd-analyze", "syscall-filter", name), re.MULTILINE)
            calls |= calls_in(members)
        else:
            calls.add(name)
    return calls


def calls_that_the_unit_allows():
    allowed = set()
    for denies, names in re.findall(r"^SystemCallFilter=(~?)(.*)", (PACKAGING / "herdless.service").read_text(),
                                    re.MULTILINE):
        calls = calls_in(names.split())
        allowed = allowed - calls if denies else allowed | calls
    return allowed


def calls_that_the_server_makes():
    """The functions that it imports under a system call's name, and the numbers that its source gives syscall()."""
    existing = set(re.findall(r"#define __NR_(\w+)", output_of("cpp", "-dM", input="#include <sys/syscall.h>")))
    names = set(re.findall(r" (\w+)@", output_of("nm", "--dynamic", "--undefined-only", BINARY)))
    for file in (ROOT / "server").rglob("*.[ch]pp"):
        names.update(re.findall(r"\b(?:SYS|__NR)_(\w+)", file.read_text()))
    # The C library's name can differ a little: posix_fadvise() makes the call fadvise64.
    stems = {re.sub(r"^(posix_|__)|(64)?(_chk)?$", "", name) for name in names}
    return {call for call in existing if call.removesuffix("64") in stems}


class Shipping(unittest.TestCase):
    def test_promtool_accepts_the_metrics_and_the_rules_that_use_them(self):
        port = free_port()
        awaited = {"address": f"127.0.0.1:{free_port()}", "tls": {"cert": "awaited.crt", "key": "awaited.key"}}
        config = {"origin": f"http://127.0.0.1:{free_port()}", "fleet": f"redis://127.0.0.1:{free_port()}",
                  "listen": [f"127.0.0.1:{port}", awaited], "routes": [{"path": '/"odd', "name": 'a "quoted" \\ name'}]}
        with scratch_folder() as folder, herdless({**config, "acme_challenges": str(folder)}, port=port) as proxy:
            asyncio.run(get(proxy.port))
            metrics = urllib.request.urlopen(f"http://127.0.0.1:{proxy.admin_port}/metrics").read().decode()
        output_of("promtool", "check", "metrics", input=metrics)
        output_of("promtool", "check", "rules", PACKAGING / "alerts.yml")
        for name in re.findall(r"herdless_\w+", (PACKAGING / "alerts.yml").read_text()):
            self.assertIn(f"# TYPE {name} ", metrics)

    def test_the_schema_accepts_every_shipped_file_and_refuses_a_typo(self):
        schema = json.loads((ROOT / "config" / "schema.json").read_text())
        for file in [*(ROOT / "config").glob("*.yaml"), PACKAGING / "herdless.yaml"]:
            jsonschema.validate(yaml.safe_load(file.read_text()), schema)
        for mistake in ({"tll": 1}, {"beta": -1}, {"max_concurrency": 10 ** 9}):
            with self.assertRaises(jsonschema.ValidationError):
                jsonschema.validate({"origin": "http://a", "routes": [{"path": "/", **mistake}]}, schema)

    def test_the_kubernetes_example_has_a_valid_configuration_and_time_to_drain(self):
        objects = {(each["kind"], each["metadata"]["name"]): each
                   for each in yaml.safe_load_all((PACKAGING / "kubernetes.yaml").read_text())}
        text = objects["ConfigMap", "herdless"]["data"]["herdless.yaml"]
        with scratch_folder() as folder:
            (folder / "herdless.yaml").write_text(text)
            output_of(BINARY, "check", "--config", folder / "herdless.yaml",
                      env={**os.environ, "HERDLESS_TOKEN": "0f" * 16, "REDIS_PASSWORD": "1e" * 16})
        limits = yaml.safe_load(text)["limits"]
        drain = sum(int(limits[key].removesuffix("s")) for key in ("drain_delay", "drain_timeout"))
        pod = objects["Deployment", "herdless"]["spec"]["template"]["spec"]
        self.assertGreater(pod["terminationGracePeriodSeconds"], drain)

    def test_the_unit_allows_every_system_call_that_the_server_makes(self):
        made = calls_that_the_server_makes()
        self.assertLessEqual({"accept4", "fadvise64", "sendfile"}, made)
        self.assertEqual(made - calls_that_the_unit_allows(), set())

    def run_hook(self, folder, client="certbot"):
        """With the files and the variables that this ACME client gives its hooks."""
        source = folder / "example.com"
        source.mkdir()
        names = ("fullchain.pem", "privkey.pem") if client == "certbot" else ("example.com.crt", "example.com.key")
        cert, key = (source / name for name in names)
        cert.write_text("fullchain")
        key.write_text("privkey")
        variables = {"certbot": {"RENEWED_LINEAGE": source},
                     "lego 4": {"LEGO_CERT_PATH": cert, "LEGO_CERT_KEY_PATH": key},
                     "lego 5": {"LEGO_HOOK_CERT_PATH": cert, "LEGO_HOOK_CERT_KEY_PATH": key}}[client]
        output_of(PACKAGING / "certbot-hook", env={**os.environ, **variables, "HERDLESS_STATE": folder / "state"})

    def test_the_hook_copies_a_pair_for_the_service_alone(self):
        for client in ("certbot", "lego 4", "lego 5"):
            with self.subTest(client), scratch_folder() as folder:
                (folder / "state").mkdir()
                owner = os.getuid() or 65534
                os.chown(folder / "state", owner, -1)
                self.run_hook(folder, client)
                self.assertEqual({file.name: (file.read_text(), file.stat().st_uid, file.stat().st_mode & 0o777)
                                  for file in (folder / "state/tls").iterdir()},
                                 {"example.com.crt": ("fullchain", owner, 0o600),
                                  "example.com.key": ("privkey", owner, 0o600)})

    @unittest.skipUnless(os.getuid() == 0, "needs root")
    def test_the_hook_follows_no_planted_link_as_root(self):
        with scratch_folder() as folder:
            for name in ("state", "roots"):
                (folder / name).mkdir(0o755)
            os.chown(folder / "state", 65534, 65534)
            (folder / "state/tls").symlink_to(folder / "roots")
            with self.assertRaisesRegex(AssertionError, "example.com.crt"):
                self.run_hook(folder)
            self.assertEqual(list((folder / "roots").iterdir()), [])

    async def expect_main_job(self, binary, config):
        port = free_port()
        async with SlowOrigin(lambda _: 0.2).serving() as origin:
            text = config.read_text().replace("127.0.0.1:8080", str(port)).replace("http://127.0.0.1:3000", origin.url)
            text = text.replace("/var/log/herdless", str(config.parent))
            text = text.replace("# defaults:", "defaults:")
            config.write_text(text.replace("cache.db", f"{config}.db") + "admin: {listen: off}\n")
            with running([binary, "--config", config], port) as proxy:
                self.assertTrue(all(answer.ok for answer in await herd(port, 50)))
                proxy.process.send_signal(signal.SIGHUP)
                wait_until(lambda: b"reloaded;" in proxy.output.read_bytes(), "the reload")
                self.assertEqual((await get(port)).outcome, "HIT")
            self.assertEqual(origin.renders.total(), 1)

    def test_cmake_install_gives_a_working_proxy_and_keeps_its_configuration(self):
        with scratch_folder() as prefix:
            config = prefix / "etc/herdless/herdless.yaml"
            output_of("cmake", "--install", ROOT / "build", "--prefix", prefix)
            asyncio.run(self.expect_main_job(prefix / "bin/herdless", config))
            output_of("cmake", "--install", ROOT / "build", "--prefix", prefix)
            self.assertIn("admin:", config.read_text())

    def test_the_debian_package_holds_a_working_proxy(self):
        with scratch_folder() as root:
            output_of("cpack", "-B", root, cwd=ROOT / "build")
            package = next(root.glob("*.deb"))
            self.assertIn("libssl3", output_of("dpkg-deb", "--field", package, "Depends"))
            output_of("dpkg-deb", "--extract", package, root)
            for name in ("usr/lib/systemd/system/herdless.service", "usr/share/man/man1/herdless.1",
                         *(PACKAGING / "conffiles").read_text().split()):
                self.assertTrue((root / name.lstrip("/")).exists(), name)
            self.assertTrue(os.access(root / "usr/share/herdless/certbot-hook", os.X_OK))
            asyncio.run(self.expect_main_job(root / "usr/bin/herdless", root / "etc/herdless/herdless.yaml"))
