"""Proxies, IPv6, and one name for several replicas."""

import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from urllib.request import ProxyHandler, build_opener

import pytest

import causecast
from tests.harness import Server, eventually, free_port

ASK_BY_NAME = """
import sys, time, causecast
with causecast.connect(sys.argv[1], tls=False) as cc:
    for _ in sys.stdin:
        for _ in range(40):
            cc.models()
            time.sleep(0.02)
        print(flush=True)
"""


def calls(server):
    return server.log.count("ListModels")


@pytest.fixture
def resolving(tmp_path):
    """A command prefix under which `replicas` names two loopback addresses."""
    (hosts := tmp_path / "hosts").write_text("127.0.0.1 replicas\n127.0.0.2 replicas\n")
    (conf := tmp_path / "host.conf").write_text("multi on\n")
    binds = ["--ro-bind", hosts, "/etc/hosts", "--setenv", "RESOLV_HOST_CONF", conf]
    return ["bwrap", "--dev-bind", "/", "/", *binds]


def test_one_name_shares_calls_among_its_ready_replicas(tmp_path, resolving):
    port = free_port()
    with ExitStack() as stack:
        first, second = (
            stack.enter_context(Server(tmp_path / str(n), listen=f"127.0.0.{n}:{port}"))
            for n in (1, 2)
        )
        command = [*resolving, sys.executable, "-c", ASK_BY_NAME, f"replicas:{port}"]
        client = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        )

        def calls_to_each():
            before = calls(first), calls(second)
            client.stdin.write(b"\n")
            assert client.stdout.readline()
            return calls(first) - before[0], calls(second) - before[1]

        eventually(lambda: min(calls_to_each()) > 10)  # Once both are connected.
        # Without its folder of files, the first still answers but is not ready.
        (first.home / "files").rename(first.home / "gone")
        eventually(lambda: calls_to_each()[0] == 0)


def test_ipv6_alone_and_in_a_list(tmp_path):
    settings = {"listen": "[::1]:0", "metrics_listen": "[::1]:0"}
    with Server(tmp_path, **settings) as six, Server(tmp_path) as four:
        assert (
            build_opener(ProxyHandler({})).open(f"http://{six.metrics_address}/ready").status == 200
        )
        for address in (six.address, f"[::1]:{free_port()},{six.address}"):
            with causecast.connect(address) as cc:
                assert not cc.models()
        before = calls(six)
        with causecast.connect(f"{six.address},{four.address}") as cc:
            eventually(lambda: not cc.models() and calls(four) and calls(six) > before)


def test_a_proxy_carries_remote_calls_and_no_others(tmp_path, resolving, monkeypatch):
    port, log = free_port(), tmp_path / "proxy.log"
    (config := tmp_path / "proxy.conf").write_text(
        f'Port {port}\nListen 127.0.0.1\nLogFile "{log}"\nLogLevel Connect\n'
    )

    def is_listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with ExitStack() as stack:
        server = stack.enter_context(Server(tmp_path / "home"))
        sandbox = [*resolving, "--die-with-parent"]
        stack.callback(subprocess.Popen([*sandbox, "tinyproxy", "-d", "-c", config]).kill)
        eventually(is_listening)
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("no_proxy", "")
        for address in (server.address, f"{server.address},{server.address}"):
            with causecast.connect(address) as cc:
                assert not cc.models()
        assert "CONNECT replicas" not in log.read_text()
        assert server.address not in log.read_text()

        name = server.address.replace("127.0.0.1", "replicas")
        command = [*resolving, sys.executable, "-c", ASK_BY_NAME, name]
        subprocess.run(command, input=b"\n", check=True)
        assert f"CONNECT {name}" in log.read_text()
