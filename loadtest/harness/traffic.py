"""A site's ordinary day, in miniature, for the demo and the dashboard's tests."""

import random

from loadtest.harness.client import get

ROUTES = [{"path": "/news/*", "ttl": "10s", "beta": 2}, {"path": "/account/*", "cache": False}]


async def one_visit(port: int, chance: random.Random, host: str) -> None:
    kind = chance.choices(["front", "news", "account", "cookie"], [50, 46, 2, 2])[0]
    target = {"news": f"/news/{int(chance.paretovariate(1))}", "account": "/account/orders"}.get(kind, "/")
    await get(port, target, ["Cookie: theme=dark"] if kind == "cookie" else [], host=host)
