"""An HTTP gateway in front of the real S3 server, which fails as S3 does."""

import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

DENIED = b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"


@contextmanager
def gateway(endpoint, bucket, prefix):
    """It allows what keys scoped to the prefix may do. Set `cuts` to cut that many downloads
    short, and `is_revoked` to refuse everything."""
    state = SimpleNamespace(cuts=0, is_revoked=False)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def forward(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            url = urlsplit(self.path)
            is_object = url.path.startswith(f"/{bucket}/{prefix}/")
            is_listing = parse_qs(url.query).get("prefix", [""])[0].startswith(f"{prefix}/")
            status, headers, body = 403, [("Content-Length", len(DENIED))], DENIED
            if (is_object or is_listing) and not state.is_revoked:
                with closing(HTTPConnection(urlsplit(endpoint).netloc)) as store:
                    store.request(self.command, self.path, sent, dict(self.headers))
                    reply = store.getresponse()
                    status, headers, body = reply.status, reply.getheaders(), reply.read()
            self.send_response_only(status)
            for name, value in headers:
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            if self.command == "GET" and len(body) > 5_000 and is_object and state.cuts:
                state.cuts, body = state.cuts - 1, body[:100]
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        state.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield state
        server.shutdown()
