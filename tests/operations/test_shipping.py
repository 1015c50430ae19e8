"""What leaves the repository: the metrics, the alert rules, the schema, and the installed files."""

import asyncio
import json
import re
import signal
import subprocess
import unittest
import urllib.request

import jsonschema
import yaml

from loadtest.harness.client import get, herd
from loadtest.harness.processes import ROOT, free_port, herdless, running, scratch_folder, wait_until
from loadtest.harness.slow_origin import SlowOrigin

PACKAGING = ROOT / "config" / "packaging"


def output_of(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        raise AssertionError(done.stdout + done.stderr)
    return done.stdout


class Shipping(unittest.TestCase):
    def test_promtool_accepts_the_metrics_and_the_rules_that_use_them(self):
        with herdless({"origin": f"http://127.0.0.1:{free_port()}", "fleet": f"redis://127.0.0.1:{free_port()}",
                       "routes": [{"path": '/"odd\\', "name": 'a "quoted" \\ name'}]}) as proxy:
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

    async def expect_main_job(self, binary, config):
        port = free_port()
        async with SlowOrigin(lambda _: 0.2).serving() as origin:
            text = config.read_text().replace("127.0.0.1:8080", str(port)).replace("http://127.0.0.1:3000", origin.url)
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
            for name in ("usr/lib/systemd/system/herdless.service", "usr/share/man/man1/herdless.1"):
                self.assertTrue((root / name).exists(), name)
            asyncio.run(self.expect_main_job(root / "usr/bin/herdless", root / "etc/herdless/herdless.yaml"))
