"""Self-signed certificates, for listeners and origins."""

import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Certificate:
    cert: Path
    key: Path

    def listener(self, port: int) -> dict[str, object]:
        """An item of `listen`."""
        return {"address": f"127.0.0.1:{port}", "tls": {"cert": str(self.cert), "key": str(self.key)}}

    def trusted(self, protocol: str = "http/1.1") -> ssl.SSLContext:
        """For a client that offers only `protocol`."""
        context = ssl.create_default_context(cafile=self.cert)
        context.set_alpn_protocols([protocol])
        return context

    def presented(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.cert, self.key)
        return context


def self_signed(folder: Path) -> Certificate:
    """For site.test and 127.0.0.1."""
    made = Certificate(folder / "site.crt", folder / "site.key")
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", "/CN=site.test", "-addext", "subjectAltName=DNS:site.test,IP:127.0.0.1",
                    "-out", made.cert, "-keyout", made.key], check=True, capture_output=True)
    return made
