"""Waits for a condition, in place of a sleep."""

import asyncio
import inspect
import time
from collections.abc import Callable


async def until(condition: Callable[[], object], seconds: float = float("inf")) -> bool:
    """The condition may be a coroutine function. Without `seconds`, only the deadline of the step ends the wait."""
    deadline = time.monotonic() + seconds
    while True:
        result = condition()
        if await result if inspect.isawaitable(result) else result:
            return True
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(0.01)


async def until_steady(count: Callable[[], object], seconds: float = 2) -> None:
    """Lets load build up. A wait that ends too early can hide a fault, but cannot cause a failure."""
    deadline = time.monotonic() + seconds
    last, unchanged = count(), 0
    while unchanged < 8 and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
        last, unchanged = count(), unchanged + 1 if count() == last else 0
