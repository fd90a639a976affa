"""What an orchestrator relies on: probes, a gentle stop, renewed certificates and new replicas."""

import signal
import socket
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPConnection

import grpc
import pytest
import trustme

import causecast
from causecast.v1.datasets_pb2 import UploadDatasetRequest
from causecast.v1.datasets_pb2_grpc import DatasetServiceStub
from causecast_server.certificates import Certificates
from causecast_server.server import GRACE_SECONDS
from tests.harness import PATIENCE, Server, eventually, holding_slots, refused


def probe(server, path):
    connection = HTTPConnection(server.metrics_address)
    connection.request("GET", path)
    reply = connection.getresponse()
    return reply.status, reply.read().decode().strip()


@pytest.fixture(scope="module")
def replica(tmp_path_factory):
    settings = {"shutdown_delay_seconds": 600, "max_connection_seconds": 0.3}
    server = Server(tmp_path_factory.mktemp("home"), metrics_listen="127.0.0.1:0", **settings)
    yield server
    server.kill()


def test_connections_are_renewed_and_no_call_notices(replica):
    """A client looks its server's name up again with each new connection."""
    states = []
    with grpc.insecure_channel(replica.address) as channel:
        channel.subscribe(states.append)
        call = channel.unary_unary("/causecast.v1.ModelService/ListModels")
        eventually(lambda: call(b"") == b"" and states.count(grpc.ChannelConnectivity.READY) > 2)


def test_after_sigterm_it_is_unready_and_still_answers(replica):
    assert (probe(replica, "/ready"), probe(replica, "/live")) == ((200, "READY"), (200, "LIVE"))
    replica.process.terminate()
    eventually(lambda: probe(replica, "/ready") == (503, "STOPPING"))
    assert probe(replica, "/live") == (200, "LIVE")
    with causecast.connect(replica.address, retry_for=0) as cc:
        assert all(cc.models() == [] for _ in range(100))


def test_a_call_in_progress_may_outlast_the_grace_of_later_ones(tmp_path):
    def slowly():
        yield UploadDatasetRequest(header={})
        yield UploadDatasetRequest(chunk=b"a,b\n1,2\n")
        is_late.wait()
        yield UploadDatasetRequest(chunk=b"3,4\n")

    is_late, settings = threading.Event(), {"drain_seconds": 600, "stall_seconds": 600}
    server = Server(tmp_path, max_concurrent_uploads=1, metrics_listen="127.0.0.1:0", **settings)
    with server, grpc.insecure_channel(server.address) as channel:
        (call,) = holding_slots(
            lambda: DatasetServiceStub(channel).UploadDataset.future(slowly()), 1
        )
        server.process.terminate()
        eventually(lambda: probe(server, "/ready") == (503, "STOPPING"))
        time.sleep(GRACE_SECONDS + 1)
        is_late.set()
        assert call.result().rows == 2
        assert server.process.wait(PATIENCE) == 0


def issue(folder, authority):
    leaf = authority.issue_cert("127.0.0.1")
    leaf.cert_chain_pems[0].write_to_path(folder / "cert")
    leaf.private_key_pem.write_to_path(folder / "key")


def test_a_renewed_certificate_is_served_once_it_is_whole_and_ctrl_c_does_not_wait(tmp_path):
    old, new = trustme.CA(), trustme.CA()
    old.cert_pem.write_to_path(tmp_path / "old")
    new.cert_pem.write_to_path(tmp_path / "new")
    issue(tmp_path, old)

    def call(trusted):
        with causecast.connect(server.address, ca_cert=tmp_path / trusted) as cc:
            return cc.models()

    files = {"tls_cert": tmp_path / "cert", "tls_key": tmp_path / "key"}
    with Server(tmp_path / "home", shutdown_delay_seconds=600, **files) as server:
        new.issue_cert("127.0.0.1").cert_chain_pems[0].write_to_path(tmp_path / "cert")
        assert call("old") == call("old") == []
        assert server.log.count("unusable") == 1
        issue(tmp_path, new)
        assert call("new") == []
        with refused("UNAVAILABLE"):
            call("old")
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(PATIENCE) == 0


def test_https_follows_a_renewed_certificate_and_a_new_authority_for_clients(tmp_path):
    def renew(authority):
        issue(tmp_path, authority)
        authority.cert_pem.write_to_path(tmp_path / "ca")

    def is_admitted(trusted, issuer):
        client = ssl.create_default_context(cadata=trusted.cert_pem.bytes().decode())
        issuer.issue_cert("client").configure_cert(client)
        near, far = socket.socketpair()
        with ThreadPoolExecutor(1) as pool:
            accepted = pool.submit(context.wrap_socket, far, server_side=True)
            with suppress(OSError), client.wrap_socket(near, server_hostname="127.0.0.1"):
                accepted.exception()
        return not accepted.exception()

    renew(old := trustme.CA())
    context = Certificates(tmp_path / "cert", tmp_path / "key", tmp_path / "ca").ssl_context()
    assert is_admitted(old, old)
    renew(new := trustme.CA())
    assert is_admitted(new, new)
    assert not is_admitted(new, old)
    assert not is_admitted(old, new)
