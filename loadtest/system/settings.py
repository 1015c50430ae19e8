"""The settings that a seed may draw. Every key of config/schema.json must be here, so a new one is noticed."""

import json
import random
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from loadtest.harness.processes import ROOT
from loadtest.system.bodies import KIB, MIB

Settings = dict[str, Any]  # by dotted key

FROM_SCHEMA: Sequence[object] = ()  # both values of a boolean, or all of an enumeration

# For a key whose value is a path or an address, True turns the feature on, and configuration.py fills in the rest.
VALUES: dict[str, Sequence[object]] = {
    "preset": FROM_SCHEMA,
    "mode": FROM_SCHEMA,
    "workers": (1, 2, 4),
    "listen.tls.cert": (True,),
    "listen.http2": (True,),
    "listen.proxy_protocol": (True,),
    "purge.soft": FROM_SCHEMA,
    "origin.url": ("replicas", "https"),
    "origin.max_concurrency": (16, 256, "auto"),
    "origin.max_queue": (20, 1000),
    "origin.idle_timeout": ("0s", "1m"),
    "origin.reuse": FROM_SCHEMA,
    "cache.max_memory": ("16MiB", "32MiB", "64MiB"),
    "cache.max_object": ("256KiB", "1MiB", "8MiB"),
    "cache.disk.path": (True,),
    "cache.disk.max_size": ("16MiB", "128MiB"),
    "cache.snapshot": (True,),
    "cache.snapshot_interval": ("50ms", "1s"),
    "limits.max_variants": (8,),
    "limits.max_waiters": (10,),
    "limits.max_streams": (16, 100),
    "admin.token": ("a-token-for-the-system-test",),
    "fleet.url": (True,),
    "fleet.max_concurrency": (64,),
    "fleet.prefix": ("site:",),
    "fleet.timeout": ("500ms",),
    "fleet.lease": ("1s",),
    "log.access": (True,),
    "log.format": FROM_SCHEMA,
    "defaults.ttl_mode": ("override", "fallback"),  # `force` shares personal pages, as it is meant to.
    "defaults.not_found_ttl": ("0s",),
    "defaults.heuristic": FROM_SCHEMA,
    "defaults.beta": (0, 2, "auto"),
    "defaults.early_window": ("10%",),
    "defaults.jitter": ("0%", "50%"),
    "defaults.stale_while_revalidate": ("0s", "1m"),
    "defaults.stale_if_error": ("0s", "1h"),
    "defaults.on_busy": FROM_SCHEMA,
    "defaults.on_write": FROM_SCHEMA,
    "defaults.revalidate": FROM_SCHEMA,
    "defaults.compress": FROM_SCHEMA,
    "defaults.browser_ttl": ("0s", "5m"),
    "defaults.split_mobile": FROM_SCHEMA,
    "defaults.esi": (True, "always"),
    "defaults.query.sort": FROM_SCHEMA,
    "defaults.headers.key": (["Accept-Language"],),
    "defaults.headers.bypass": (["credentials"],),
    "defaults.headers.request.set": ({"X-Site": "test"},),
    "defaults.headers.response.set": ({"X-Frame-Options": "DENY"},),
    "defaults.headers.response.remove": (["Surrogate-Key"],),
    "defaults.cookies.session": (["SESS*"],),
    "defaults.cookies.key": (["language"],),
}

# How often a key is drawn, where that is not USUAL_CHANCE.
CHANCES = {"cache.max_memory": 0.9, "cache.max_object": 0.6, "cache.disk.path": 0.55, "cache.snapshot": 0.4,
           "listen.http2": 0.65, "listen.tls.cert": 0.3, "defaults.esi": 0.55, "fleet.url": 0.3, "preset": 0.3,
           "workers": 0.5, "origin.max_concurrency": 0.4, "origin.url": 0.3, "mode": 0.1}
USUAL_CHANCE = 0.15

# The keys that are not drawn. A name stands for all the keys beneath it too.
NOT_DRAWN = {
    "configuration.py sets it": (
        "listen.address", "listen.tls.key", "trusted_proxies", "purge.allow", "admin.listen", "origin.ca_file",
        "origin.tls_name", "origin.connect_timeout", "defaults.ttl", "defaults.max_ttl", "routes"),
    "a step sets it": ("warm", "origin.response_timeout"),
    "a short time would make the result depend on the machine's speed": (
        "limits.head_timeout", "limits.body_timeout", "limits.send_timeout", "limits.idle_timeout",
        "limits.stream_timeout", "limits.drain_delay", "limits.drain_timeout", "defaults.wait_timeout"),
    "it refuses requests, or answers them without the cache": (
        "limits.max_target", "limits.max_request_head", "limits.max_response_head", "limits.max_fields",
        "limits.max_chunk_line", "limits.max_trailers", "limits.max_request_body", "limits.max_connections",
        "limits.max_esi_depth", "limits.max_esi_includes", "limits.max_esi_bytes", "acme_challenges",
        "defaults.cache", "defaults.long_poll", "defaults.redirect", "defaults.error_page"),
    "it is meant for one route, not for a whole site": ("defaults.origin", "defaults.max_concurrency"),
    "it only changes how a peer proves who it is": (
        "purge.token", "origin.verify", "fleet.ca_file", "fleet.tls_name", "fleet.cert", "fleet.key"),
    "it names parameters, headers or cookies that no step sends": (
        "defaults.query.ignore", "defaults.query.ignore_also", "defaults.query.bypass", "defaults.query.keep",
        "defaults.headers.credentials", "defaults.headers.ignore", "defaults.headers.forward",
        "defaults.headers.ignore_vary", "defaults.headers.request.remove", "defaults.cookies.ignore",
        "defaults.cookies.ignore_also", "defaults.cookies.bypass", "defaults.cookies.set_on_public"),
}

# The first key has no meaning without the second.
NEEDS = {"cache.disk.max_size": "cache.disk.path",
         **{key: "fleet.url" for key in VALUES if key.startswith("fleet.") and key != "fleet.url"}}


@cache
def _schema_keys() -> dict[str, Any]:
    schema = json.loads((ROOT / "config" / "schema.json").read_text())

    def children(node: Any) -> dict[str, Any]:
        if "$ref" in node:
            return children(schema["$defs"][node["$ref"].rpartition("/")[2]])
        found = dict(node.get("properties", {}))
        for form in node.get("anyOf", []):
            found.update(children(form))
        return found

    def leaves(key: str, node: Any) -> Iterator[tuple[str, Any]]:
        if not children(node):
            yield key, node
        for name, child in children(node).items():
            yield from leaves(f"{key}.{name}".lstrip("."), child)

    return dict(leaves("", schema))


def disagreements_with_schema() -> list[str]:
    keys = _schema_keys()
    listed = [*VALUES, *(name for names in NOT_DRAWN.values() for name in names)]

    def covers(name: str, key: str) -> bool:
        return key == name or key.startswith(name + ".")

    return [*(f"{key} is a new setting: add it to VALUES or NOT_DRAWN in {__file__}"
              for key in keys if not any(covers(name, key) for name in listed)),
            *(f"{name} is no longer a setting: remove it from {__file__}"
              for name in listed if not any(covers(name, key) for key in keys))]


def values_of(key: str) -> Sequence[object]:
    return VALUES[key] or _schema_keys()[key].get("enum", (False, True))


def consistent(settings: Settings) -> Settings:
    """Leaves out what herdless would refuse or ignore."""
    return {key: value for key, value in settings.items() if value is not None and NEEDS.get(key, key) in settings
            and not (key == "cache.snapshot" and "cache.disk.path" in settings)}


def draw_settings(seed: int) -> Settings:
    settings = {}
    for key in VALUES:
        chance = random.Random(f"{seed} {key}")  # A new key then leaves the other keys of a seed as they were.
        if chance.random() < CHANCES.get(key, USUAL_CHANCE):
            settings[key] = chance.choice(values_of(key))
    return consistent(settings)


def size_of(settings: Settings, key: str) -> int:
    text: str = settings.get(key) or _schema_keys()[key]["default"]
    return int(text[:-3]) * {"KiB": KIB, "MiB": MIB, "GiB": 1024 * MIB}[text[-3:]]


def max_object(settings: Settings) -> int:
    if "cache.max_object" in settings:
        return size_of(settings, "cache.max_object")
    return min(size_of(settings, "cache.max_object"), size_of(settings, "cache.max_memory") // 2)


def outlasts_restarts(settings: Settings) -> bool:
    return "cache.disk.path" in settings or "cache.snapshot" in settings


def sheds(settings: Settings) -> bool:
    """Whether the settings tell herdless to answer some requests with 503."""
    return ("origin.max_queue" in settings or "limits.max_waiters" in settings
            or settings.get("defaults.on_busy") == "reject")


def caches(settings: Settings) -> bool:
    return settings.get("mode") != "observe"


def coalesces(settings: Settings) -> bool:
    return caches(settings) and settings.get("defaults.on_busy") != "fetch"
