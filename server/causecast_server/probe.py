"""A container's health check: exits with 0 if this machine's server is ready."""

import os
import sys
from http.client import HTTPConnection

if __name__ == "__main__":
    port = int(os.environ["CAUSECAST_METRICS_LISTEN"].rpartition(":")[2])
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    connection.request("GET", "/ready")
    sys.exit(connection.getresponse().status != 200)
