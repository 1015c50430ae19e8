"""Debian's proxies, each set up as its own documentation advises."""

from loadtest.harness.peers._h2o import h2o
from loadtest.harness.peers._haproxy import haproxy
from loadtest.harness.peers._nginx import current_nginx, nginx, nginx_with, open_files_for
from loadtest.harness.peers._traffic_server import traffic_server
from loadtest.harness.peers._varnish import varnish
from loadtest.harness.peers.setup import Certificate, Setup

__all__ = ["Certificate", "Setup", "current_nginx", "h2o", "haproxy", "nginx", "nginx_with", "open_files_for",
           "traffic_server", "varnish"]
