"""HTTP is as safe as gRPC, and a browser lends other sites none of its reach."""

import ssl
import time

import httpx
import pytest
import trustme

from causecast_server.settings import Settings
from tests.harness import PATIENCE, Server, eventually
from tests.server.http.test_requests import failure

FRIEND = "https://board.example"
IMAGE = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "image"}


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    settings = {"http_origins": FRIEND, "max_upload_bytes": 2**21}
    with (
        Server(tmp_path_factory.mktemp("home"), http="127.0.0.1:0", **settings) as server,
        httpx.Client(base_url=server.url, timeout=PATIENCE, trust_env=False) as web,
    ):
        yield server, web


@pytest.mark.parametrize("path", ["/v1/datasets", "/openapi.json", "/"])
@pytest.mark.parametrize(
    ("headers", "reason"),
    [
        ({"host": "evil.example"}, "HOST_NOT_ALLOWED"),
        ({"host": "127.0.0.1.evil.example:80"}, "HOST_NOT_ALLOWED"),
        ({"host": "unix:80"}, "HOST_NOT_ALLOWED"),
        ({"host": "evil.example", "origin": "http://evil.example"}, "HOST_NOT_ALLOWED"),
        ({"origin": "https://evil.example"}, "ORIGIN_NOT_ALLOWED"),
        ({"origin": "http://127.0.0.1:1"}, "ORIGIN_NOT_ALLOWED"),
        ({"origin": f"{FRIEND}.evil.example"}, "ORIGIN_NOT_ALLOWED"),
        ({"origin": "null"}, "ORIGIN_NOT_ALLOWED"),
        (IMAGE, "ORIGIN_NOT_ALLOWED"),
        ({"sec-fetch-site": "same-site", "sec-fetch-dest": "iframe"}, "ORIGIN_NOT_ALLOWED"),
    ],
)
def test_another_site_neither_reads_nor_writes(strict, path, headers, reason):
    _, web = strict
    for verb in ("GET", "POST", "OPTIONS"):
        reply = web.request(verb, path, headers=headers, content="a\n1\n")
        failure(reply, 403, reason, "http_origins")
        assert "access-control-allow-origin" not in reply.headers
    assert web.get("/v1/datasets").json()["datasets"] == []


def test_its_own_pages_links_and_listed_origins_are_let_in(strict):
    server, web = strict
    for headers in (
        {"origin": server.url, "sec-fetch-site": "same-origin"},
        {"host": "localhost:1"},
        {"host": "[::1]"},
        {"host": "board.example"},
        IMAGE | {"sec-fetch-dest": "document"},
    ):
        assert web.get("/v1/models", headers=headers).is_success, headers
    asking = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization",
    }
    for reply in (
        web.options("/v1/datasets", headers={"origin": FRIEND, **asking}),
        web.get("/v1/models", headers={"origin": FRIEND, "sec-fetch-site": "cross-site"}),
        web.get("/openapi.json", headers={"origin": FRIEND}),
    ):
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (200, FRIEND)
    assert (web.get("/ready").text, web.get("/live").text) == ("READY\n", "LIVE\n")


def test_it_does_not_listen_beyond_loopback_without_tokens_and_tls():
    exposed = {"http": "0.0.0.0:8080"}
    with pytest.raises(ValueError, match=r"anyone who can reach 0\.0\.0\.0:8080"):
        Settings(**exposed).check_exposure()
    with pytest.raises(ValueError, match="unencrypted"):
        Settings(**exposed, write_tokens="x" * 16).check_exposure()
    Settings(**exposed, write_tokens="x" * 16, allow_plaintext=True).check_exposure()
    for origins in ("*", "board.example", "https://*.example", f"{FRIEND}/page"):
        with pytest.raises(ValueError, match="http_origins"):
            Settings(http_origins=origins)


def test_tls_and_client_certificates_hold(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        own := tmp_path / "own"
    )

    def get(url, issuer=None):
        context = ssl.create_default_context(cafile=ca)
        if issuer:
            issuer.issue_cert("client").configure_cert(context)
        return httpx.get(f"{url}/v1/models", verify=context, trust_env=False, timeout=PATIENCE)

    files = {"tls_cert": own, "tls_key": own, "tls_client_ca": ca}
    with Server(tmp_path / "home", http="127.0.0.1:0", **files) as server:
        assert get(server.url, authority).json()["models"] == []
        for stranger in ((server.url,), (server.url, trustme.CA()), ("http" + server.url[5:],)):
            with pytest.raises(httpx.TransportError):
                get(*stranger)


def test_uploads_and_requests_are_limited(strict):
    server, web = strict
    rows = b"a\n" + b"1\n" * 2**20
    with server.begin(f"POST /v1/datasets\nContent-Length: {10**19}\r\n\r\n") as announced:
        assert announced.recv(12) == b"HTTP/1.1 413"
    for content in (rows, iter([rows]), iter([b'{"dataset": "' + b"x" * 2**22])):
        failure(web.post("/v1/datasets:describe", content=content), 413, "FILE_TOO_LARGE")
    server.begin("POST /v1/datasets\nContent-Length: 99\r\n\r\na\n1\n").close()
    assert web.get("/v1/datasets").json()["datasets"] == []
    assert not [line for line in server.lines if line["level"] != "info"]


def test_a_call_ends_at_its_deadline_or_when_its_caller_leaves(strict, town):
    server, web = strict
    server.hold_next_job()
    asked = {"outcome": "unrest"}
    table = town.events.to_csv(index=False)
    job = web.post("/v1/models:trainForecaster", params=asked, content=table).headers["location"]

    def is_late():
        """If it ends before its call has begun, there is none to cancel."""
        headers = {"x-server-timeout": "0.5", "x-request-id": "late"}
        failure(web.get(f"{job}:wait", headers=headers), 504, "DEADLINE_EXCEEDED")
        return server.logged(request_id="late", code="CANCELLED")

    def leaves():
        with server.begin(f"GET {job}?wait=true\nX-Request-Id: gone\r\n\r\n"):
            time.sleep(0.2)
        return server.logged(request_id="gone", code="CANCELLED")

    eventually(is_late)
    eventually(leaves)
    assert web.post(f"{job}:cancel").is_success
    assert not [line for line in server.lines if line["level"] == "error"]


def test_a_server_that_stops_sends_a_wait_on_to_another(tmp_path, town):
    with (
        Server(tmp_path, http="127.0.0.1:0") as server,
        httpx.Client(base_url=server.url, timeout=PATIENCE, trust_env=False) as web,
    ):
        server.hold_next_job()
        table = town.events.to_csv(index=False)
        started = web.post("/v1/models:trainForecaster?outcome=unrest", content=table)
        with server.begin(f"GET {started.headers['location']}?wait=true\n\r\n") as waiting:
            # Connections are taken in order, so the wait is in once a later one is answered.
            httpx.get(f"{server.url}/ready", trust_env=False, timeout=PATIENCE).raise_for_status()
            server.process.terminate()
            reply = waiting.makefile().read()
    assert reply.startswith("HTTP/1.1 303")
    assert f"location: {started.headers['location']}?wait=true\n" in reply
    assert "connection: close" in reply
