"""Every RPC in the contract, called at its declared route, answers as it does over gRPC."""

import base64
import json
import re
import secrets

import grpc
import httpx
import pandas as pd
import pyarrow as pa
import pytest
from google.api.annotations_pb2 import http
from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass

import causecast
from causecast.results.forecast_frames import answer_frame
from causecast.v1.stubs import Stubs
from causecast_models.simulation.city import City, Mechanism
from causecast_server.calls.call import ARROW_HEADER
from tests.contract import METHODS
from tests.harness import PATIENCE, Server
from tests.malformed import good_requests

READ, WRITE = secrets.token_hex(16), secrets.token_hex(16)
TOKENS = {"none": "", "wrong": WRITE[:-1], "read": READ, "write": WRITE}

pytestmark = pytest.mark.filterwarnings("ignore::causecast.DataWarning")


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    settings = {"read_tokens": READ, "write_tokens": WRITE, "http": "127.0.0.1:0"}
    with (
        Server(tmp_path_factory.mktemp("home"), **settings) as server,
        grpc.insecure_channel(server.address) as channel,
        httpx.Client(base_url=server.url, timeout=PATIENCE, trust_env=False) as web,
    ):
        yield server, channel, web


def declared(method):
    rule = method.GetOptions().Extensions[http]
    if method.name == "WaitOperation":
        return "get", "/v1/{name=operations/*}:wait"
    verb = rule.WhichOneof("pattern")
    return verb, getattr(rule, verb)


def as_json(message, **options):
    return MessageToDict(message, preserving_proto_field_name=True, **options)


def as_query(fields, prefix=""):
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from as_query(value, f"{prefix}{name}.")
        else:
            yield from ((prefix + name, one) for one in (value if type(value) is list else [value]))


def over_http(web, method, request, token, file=b""):
    verb, template = declared(method)
    fields, headers = as_json(request), {"authorization": f"Bearer {token}"} if token else {}
    path = re.sub(r"\{(\w+)=(.*)\}", lambda found: fields.pop(found[1], found[2]), template)
    query = list(as_query(fields))
    if method.client_streaming:
        reply = web.post(path, params=query, content=file, headers=headers)
    elif verb == "post" or any(isinstance(value, dict) for _, value in query):
        reply = web.post(path, json=fields, headers=headers)
    else:
        reply = web.request(verb, path, params=query, headers=headers)
    if reply.is_error:
        return tuple(reply.json()["error"][part] for part in ("status", "reason", "message"))
    return reply.json() if "json" in reply.headers["content-type"] else reply.content


def over_grpc(channel, method, request, token, file=b""):
    """The whole answer, by protobuf's own mapping to JSON."""
    call = channel.stream_stream(f"/{method.containing_service.full_name}/{method.name}")
    requests = [request, type(request)(chunk=file)] if file else [request]
    metadata = [("authorization", f"Bearer {token}")] if token else []
    try:
        replies = list(call((one.SerializeToString() for one in requests), metadata=metadata))
    except grpc.RpcError as failure:
        error = causecast.Error.from_call(failure, "")
        return error.code.name, error.reason, error.message
    messages = map(GetMessageClass(method.output_type).FromString, replies)
    whole, *rest = (as_json(one, always_print_fields_with_no_presence=True) for one in messages)
    for items, packed in (("operations", "response"), ("studies", "result")):
        for item in whole.get(items, ()) if method.name.startswith("List") else ():
            if packed in item:  # A list gives only its type, which protobuf fills with zeros.
                item[packed] = {"@type": item[packed]["@type"]}
    if "rows" in whole and method.server_streaming:
        del whole["data"]
        return whole | {"rows": [row for one in (whole, *rest) for row in one["rows"]]}
    if "data" not in whole:
        return whole
    data = b"".join(base64.b64decode(one.pop("data")) for one in (whole, *rest))
    if not data.startswith(b"\xff" * 4):
        return data
    rows = json.dumps(pa.ipc.open_stream(data).read_all().to_pylist(), default=str)
    return whole | {"rows": json.loads(rows, parse_constant=str)}


def assert_same(found, expected, where):
    """But that over HTTP a long integer is a number, and NaN or an unset value is null."""
    if isinstance(expected, dict):
        assert isinstance(found, dict), (where, found)
        for name in (found.keys() | expected.keys()) - {"create_time"}:
            assert_same(found[name], expected.get(name), f"{where}.{name}")
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, where)
    elif isinstance(expected, str) and isinstance(found, int | None):
        assert expected == ("NaN" if found is None else str(found)), where
    else:
        assert found == expected, where


def test_each_route_is_its_own_and_is_published(guarded):
    routes = {
        (verb, re.sub(r"\{\w+=(.*)\}", r"\1", path))
        for verb, path in map(declared, METHODS.values())
    }
    assert len(routes) == len(METHODS)
    paths = guarded[2].get("/openapi.json").json()["paths"]
    assert {one["operationId"] for path in paths.values() for one in path.values()} >= set(METHODS)


@pytest.mark.parametrize("token", TOKENS)
def test_a_bare_request_fares_alike_under_each_token(guarded, token):
    _, channel, web = guarded
    for method in METHODS.values():
        request = GetMessageClass(method.input_type)()
        if named := re.search(r"\{(\w+)=(.*)\}", declared(method)[1]):
            setattr(request, named[1], re.sub(r"\*+", "absent", named[2]))
        if method.client_streaming:
            request.header.SetInParent()
        expected = over_grpc(channel, method, request, TOKENS[token])
        found = over_http(web, method, request, TOKENS[token])
        if method.output_type.name == "Operation" and isinstance(expected, dict):
            # Each started its own job.
            found, expected = found["metadata"]["kind"], expected["metadata"]["kind"]
        if method.name == "ListOperations" and isinstance(expected, dict):
            found, expected = len(found["operations"]), len(expected["operations"])
        assert_same(found, expected, method.name)


def test_a_repeated_question_needs_its_token_each_time(guarded):
    tokens = ["read", "read", "none", "wrong", "write"]
    headers = ({"authorization": f"Bearer {TOKENS[one]}".strip()} for one in tokens)
    found = [guarded[2].get("/v1/graphs", headers=one).status_code for one in headers]
    assert found == [200, 200, 401, 401, 200]


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("Forecast", {"start": "2022-01-01", "quantiles": [0.1, 0.5]}),
        ("SamplePaths", {"n": 300}),
        ("WhatIf", {"treatment": "dialogue", "start": "2022-01-01"}),
    ],
)
def test_a_long_answer_is_the_same_in_arrow_as_in_messages(server, web, served, name, fields):
    """HTTP and the Python client ask for Arrow, and a bare stub does not."""
    method = METHODS[name]
    request = GetMessageClass(method.input_type)(name="models/town", **fields)
    with grpc.insecure_channel(server.address) as channel:
        assert_same(
            over_http(web, method, request, ""), over_grpc(channel, method, request, ""), ""
        )
        call = getattr(Stubs(channel).forecasts, name)
        plain, packed = list(call(request)), list(call(request, metadata=[ARROW_HEADER]))
    assert [bool(one.rows) for one in (plain[-1], packed[-1])] == [True, False]
    kind = type(plain[0].rows[0])
    pd.testing.assert_frame_equal(answer_frame(kind, packed), answer_frame(kind, plain))


@pytest.mark.slow
def test_a_sound_request_gets_the_same_answer_under_each_token(guarded, served, cc, tmp_path):
    server, channel, web = guarded
    cc.export_model("town", bundle := tmp_path / "town")
    files = {"UploadDataset": b"a,b\n1,2\n", "ImportModel": bundle.read_bytes()}
    with causecast.connect(server.address, token=WRITE) as writer:
        writer.import_model(bundle)
        requests = good_requests(writer, "town", City(Mechanism(2, 2, periods=30)).events)
        answered = set()
        for name, method in METHODS.items():
            request = GetMessageClass(method.input_type)(**requests[name])
            # With ids, a call that is repeated finds the first one's work.
            ids = request.header if method.client_streaming else request
            for field in {"request_id", "batch_id", "dataset_id"} & {
                *ids.DESCRIPTOR.fields_by_name
            }:
                setattr(ids, field, name)
            if name in files:  # HTTP always says how long its body is.
                request.header.size_bytes = len(files[name])
            if name == "ImportGraph":
                request.graph_id, request.replace = name, True
            arguments = method, request, WRITE, files.get(name, b"")
            first = over_grpc(channel, *arguments)
            if isinstance(first, dict) and first.get("done") is False:
                while not writer.job(first["name"]).done:
                    web.get(
                        f"/v1/{first['name']}:wait", headers={"authorization": f"Bearer {READ}"}
                    )
            for token in TOKENS.values():
                arguments = method, request, token, files.get(name, b"")
                expected = over_grpc(channel, *arguments)
                assert_same(over_http(web, *arguments), expected, name)
            answered |= set() if isinstance(expected, tuple) else {name}
    # Their requests name what is absent, so that they leave the rest whole, or no backtest.
    spared = {name for name in METHODS if name.startswith(("Delete", "Cancel"))}
    assert METHODS.keys() - answered == spared | {"GetOperation", "ReadBacktestPredictions"}
