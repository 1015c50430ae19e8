"""Turns a scenario's settings into the file of one node."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loadtest.harness.tls import Certificate
from loadtest.system.messages import HOST
from loadtest.system.network import ADMIN_PORT, APP, ORIGIN_PORTS, PUBLIC_PORT, REDIS_PORT
from loadtest.system.settings import Settings

IMPATIENT = "/impatient"  # Under this path the origin has only a second to answer.

# These are written even where they are the defaults, so that a preset does not change what the invariants expect.
_BASE: Settings = {
    "workers": 2, "listen.http2": False, "log.access": "off", "purge.allow": [APP], "origin.connect_timeout": "20s",
    "defaults.ttl": "1h", "defaults.max_ttl": "1h", "defaults.esi": False, "defaults.on_write": "purge",
    "routes": [{"path": f"{IMPATIENT}/*", "origin": {"response_timeout": "1s"}}],
}


@dataclass(frozen=True)
class Surroundings:
    address: str
    folder: Path
    certificate: Certificate


def configuration(settings: Settings, around: Surroundings, node: int) -> dict[str, Any]:
    address, certificate = around.address, around.certificate
    flat: Settings = {**_BASE, **settings, "listen.address": f"{address}:{PUBLIC_PORT + node}",
                      "admin.listen": f"{address}:{ADMIN_PORT + node}",
                      "origin.url": f"http://{address}:{ORIGIN_PORTS[0]}"}
    features: dict[str, Settings] = {
        "listen.tls.cert": {"listen.tls.cert": str(certificate.cert), "listen.tls.key": str(certificate.key)},
        "listen.proxy_protocol": {"trusted_proxies": ["127.0.0.0/8"]},
        "cache.disk.path": {"cache.disk.path": str(around.folder / f"disk-{node}")},
        "cache.snapshot": {"cache.snapshot": str(around.folder / f"snapshot-{node}.db")},
        "fleet.url": {"fleet.url": f"redis://{address}:{REDIS_PORT}"},
        "log.access": {"log.access": str(around.folder / f"access-{node}.log")},
    }
    for key, values in features.items():
        if key in settings:
            flat.update(values)
    if settings.get("origin.url") == "replicas":
        flat["origin.url"] = [f"http://{address}:{port}" for port in ORIGIN_PORTS]
    elif settings.get("origin.url") == "https":
        flat.update({"origin.url": f"https://{address}:{ORIGIN_PORTS[0]}", "origin.ca_file": str(certificate.cert),
                     "origin.tls_name": HOST})

    nested: dict[str, Any] = {}
    for key, value in flat.items():
        *sections, name = key.split(".")
        section = nested
        for each in sections:
            section = section.setdefault(each, {})
        section[name] = value
    return nested
