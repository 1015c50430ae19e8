"""Debian's proxies, each set up as its own documentation advises."""

from loadtest.harness.peers._haproxy import haproxy
from loadtest.harness.peers._nginx import nginx, nginx_with, open_files_for
from loadtest.harness.peers._traffic_server import traffic_server
from loadtest.harness.peers._varnish import varnish
from loadtest.harness.peers.setup import Certificate, Setup

__all__ = ["Certificate", "Setup", "haproxy", "nginx", "nginx_with", "open_files_for", "traffic_server", "varnish"]
