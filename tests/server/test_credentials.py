import os

import pytest

from causecast_server.credentials import check_credentials
from tests.harness import run

TOKEN = "0123456789abcdef"


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("CAUSECAST_WRITE_TOKEN", TOKEN, "Did you mean CAUSECAST_WRITE_TOKENS"),
        ("CAUSCAST_WRITE_TOKENS", TOKEN, "Did you mean CAUSECAST_WRITE_TOKENS"),
        ("causecast_read_toknes", TOKEN, "Did you mean CAUSECAST_READ_TOKENS"),
        ("CAUSECAST_TOKENS", TOKEN, "not a setting"),
        ("CAUSECAST_CLIENT_CA", "ca.pem", "Did you mean CAUSECAST_TLS_CLIENT_CA"),
        ("CAUSECAST_WRITE_TOKENS", " , ", "blank"),
        ("CAUSECAST_WRITE_TOKENS", "", "blank"),
        ("CAUSECAST_READ_TOKENS", "", "blank"),
        ("CAUSECAST_TLS_CLIENT_CA", "", "blank"),
    ],
)
def test_a_credential_that_would_be_ignored_is_named(monkeypatch, name, value, words):
    monkeypatch.setenv(name, value)
    with pytest.raises(ValueError, match=words) as caught:
        check_credentials()
    assert TOKEN not in str(caught.value)


def test_the_variables_of_clients_and_of_kubernetes_pass_but_a_typing_error_does_not():
    others = ("TOKEN", "TLS", "CA_CERT", "PORT", "SERVICE_HOST", "PORT_50051_TCP", "CERTS")
    others += ("SERVICE_PORT_GRPC_TLS", "TLS_PORT", "AUTH_SERVICE_HOST", "CA_PORT_443_TCP_ADDR")
    env = os.environ | {f"CAUSECAST_{name}": "1" for name in others}
    env |= {"CAUSECAST_READ_TOKENS": "", "CAUSECAST_WRITE_TOKENS": TOKEN}
    # The address is checked after the credentials, and keeps the server from starting.
    serve = ("serve", "--listen", "nowhere")
    assert "HOST:PORT" in run(*serve, env=env, check=False).stderr
    mistyped = run(*serve, env=env | {"CAUSECAST_READ_TOKEN": TOKEN}, check=False)
    assert mistyped.returncode == 1
    assert "CAUSECAST_READ_TOKEN is not a setting" in mistyped.stderr
