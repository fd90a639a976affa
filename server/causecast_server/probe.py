"""A container's health check: exits with 0 if this machine's server is ready."""

import os
import sys
from http.client import HTTPConnection

if __name__ == "__main__":
    host, _, port = os.environ["CAUSECAST_METRICS_LISTEN"].rpartition(":")
    loopback = {"0.0.0.0": "127.0.0.1", "[::]": "::1"}
    connection = HTTPConnection(loopback.get(host, host.strip("[]")), int(port), timeout=5)
    connection.request("GET", "/ready")
    sys.exit(connection.getresponse().status != 200)
