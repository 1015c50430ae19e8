"""Addresses and ports that no other run, and no client's own port, can take.

Each scenario claims one loopback address, and uses fixed ports on it that lie below the ephemeral range.
"""

import asyncio
import errno
import secrets
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from loadtest.system.bodies import KIB, PIECE
from loadtest.system.messages import HOST

CLAIM_PORT, REDIS_PORT, ORIGIN_PORTS = 21700, 21701, (21702, 21703)
PUBLIC_PORT, ADMIN_PORT = 21710, 21720  # plus the number of the node
APP = "127.0.0.1"
_IP_BIND_ADDRESS_NO_PORT = 24


@contextmanager
def own_address() -> Iterator[str]:
    for _ in range(100):
        address = f"127.{64 + secrets.randbelow(128)}.{secrets.randbelow(256)}.{1 + secrets.randbelow(254)}"
        with socket.socket() as claim:
            try:
                claim.bind((address, CLAIM_PORT))
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    continue
                raise
            yield address
            return
    raise SystemExit(f"another program listens on port {CLAIM_PORT} of every address")


def client_address(number: int) -> str:
    return f"127.1.{number // 250}.{number % 250 + 1}"


async def connect(address: str, port: int, source: str = APP, tls: ssl.SSLContext | None = None,
                  proxy_header: bool = False) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    connection = socket.socket()
    try:
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_IP, _IP_BIND_ADDRESS_NO_PORT, 1)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # The kernel would otherwise take megabytes on behalf of a client that has stopped reading.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 * KIB)
        connection.bind((source, 0))
        await asyncio.get_running_loop().sock_connect(connection, (address, port))
        if proxy_header:
            connection.send(f"PROXY TCP4 {source} {address} 1024 {port}\r\n".encode())
    except BaseException:
        connection.close()
        raise
    return await asyncio.open_connection(sock=connection, ssl=tls, server_hostname=HOST if tls else None, limit=PIECE)
