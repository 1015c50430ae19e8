"""An origin that at random stalls, resets and truncates. Each body says whose it is, with a checksum."""

import asyncio
import hashlib
import random
import socket
import struct
import sys

from loadtest.harness.client import read_head

FILLER = random.Random(0).randbytes(1 << 19).hex().encode() * 4
SEAM = b"<hr>"
FRAGMENTS = ["small", "public", "vary"]
SIZES = {"small": 900, "large": 200_000, "huge": 3_000_000}


def make_body(target: str, owner: str, language: str, filler: bytes) -> bytes:
    content = f"{target} {owner} {language}\n".encode() + filler
    return hashlib.md5(content).hexdigest().encode() + content


def describe(body: bytes) -> list[str]:
    """The target, owner and language, or nothing if the checksum is wrong."""
    if hashlib.md5(body[32:]).hexdigest().encode() != body[:32]:
        return []
    return body[32:body.index(b"\n")].decode().split(" ")


def reset(writer: asyncio.StreamWriter) -> None:
    if not writer.is_closing():
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        writer.transport.abort()


def answer(target: str, headers: dict[str, str], upload: bytes) -> tuple[list[str], bytes]:
    kind = target.split("/")[1]
    if kind == "assembled":
        number = target.split("/")[2]
        includes = SEAM.join(f'<esi:include src="/{part}/{number}"/>'.encode() for part in FRAGMENTS)
        return ['Surrogate-Control: content="ESI/1.0"'], includes
    cookies = dict(pair.split("=") for pair in headers.get("cookie", "").split("; ") if pair)
    lines = {"private": ["Cache-Control: private"], "cookie": ["Set-Cookie: visit=1"],
             "vary": ["Vary: Accept-Language"], "public": ["Cache-Control: public", 'ETag: "1"']}.get(kind, [])
    # Like a careless app, it personalises without saying so.
    owner = "anyone" if kind == "public" else cookies.get("user", "stranger")
    if kind in ("private", "cookie"):
        owner = headers["x-request"]
    start = random.randrange(1000)
    filler = upload or FILLER[start:start + random.randrange(SIZES.get(kind, 5000))]
    return lines, make_body(target, owner, headers["accept-language"] if kind == "vary" else "any", filler)


async def respond(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    words, headers = await read_head(reader)
    lines, body = answer(words[1], headers, await reader.readexactly(int(headers.get("content-length", 0))))
    lines.append("Content-Type: text/html")
    status = "200 OK"
    if headers.get("if-none-match") == '"1"':
        status, body = "304 Not Modified", b""
    elif random.random() < 0.02:
        status, body = "500 Internal Server Error", b""
    if body and random.random() < 0.5:
        lines.append("Transfer-Encoding: chunked")
        pieces = (body[at:at + 70_000] for at in range(0, len(body), 70_000))
        body = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces) + b"0\r\n\r\n"
    else:
        lines.append(f"Content-Length: {len(body)}")
    wire = "\r\n".join([f"HTTP/1.1 {status}", *lines, "", ""]).encode() + body

    await asyncio.sleep(random.random() * 0.05)
    fault = random.choices(["none", "stall", "reset", "truncate"], [94, 2, 2, 2])[0]
    cut = len(wire) if fault == "none" else random.choice([0, random.randrange(len(wire))])
    writer.write(wire[:cut])
    await writer.drain()
    if fault == "stall":
        await asyncio.sleep(random.random() * 4)
        writer.write(wire[cut:])
    elif fault == "reset":
        reset(writer)
    elif fault == "truncate":
        writer.close()


async def connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while not writer.is_closing():
            await respond(reader, writer)
    except (OSError, EOFError):
        writer.close()


async def main(port: int) -> None:
    await (await asyncio.start_server(connection, "127.0.0.1", port, backlog=1024)).serve_forever()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
