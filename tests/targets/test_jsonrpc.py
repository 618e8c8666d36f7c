import json

import pytest

from alticheck.targets.events import EventStream
from alticheck.targets.jsonrpc import decode_reply, encode_request
from alticheck.targets.mirroring import mirrored_headers


def result(text):
    return b'{"jsonrpc":"2.0","id":1,"result":{"v":%b}}' % text


@pytest.mark.parametrize("text", ["é😀", "é\ud83d", "\\\udc00é"])
def test_a_request_carries_any_string(text):
    body = encode_request(1, "m", {"v": text}, "2025-11-25")

    assert json.loads(body.decode())["params"] == {"v": text}
    assert "é".encode() in body
    assert b" " not in body


def test_a_modern_request_adds_its_meta_to_the_callers():
    params = {"_meta": {"progressToken": 1}}

    meta = json.loads(encode_request(1, "m", params, "2026-07-28"))["params"]["_meta"]

    assert meta["io.modelcontextprotocol/protocolVersion"] == "2026-07-28"
    assert meta["progressToken"] == 1
    assert params == {"_meta": {"progressToken": 1}}


def test_lone_surrogates_in_a_reply_are_kept():
    assert decode_reply(1, 200, result(rb'"\ude00\ud83d\ude00\ud83d"')).response["result"]["v"] == "\ude00😀\ud83d"


MALFORMED = {
    "NaN": result(b"NaN"),
    "infinite": result(b"1e999"),
    "UTF-8": result(b'"\xed\xa0\x80"'),
    "levels deep": result(b"[" * 200 + b"]" * 200),
    "nests": b"[" * 100_000,
    "not valid JSON": result(b'"private'),
    "HTML": b"<html>private",
    "empty": b"",
    "wrong id: 2": b'{"jsonrpc":"2.0","id":2,"result":{}}',
    'wrong id: "1"': b'{"jsonrpc":"2.0","id":"1","result":{}}',
    "wrong id: true": b'{"jsonrpc":"2.0","id":true,"result":{}}',
    "wrong id: null": b'{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":""}}',
    "both": b'{"jsonrpc":"2.0","id":1,"result":{},"error":null}',
    "neither": b'{"jsonrpc":"2.0","id":1}',
    "integer code": b'{"jsonrpc":"2.0","id":1,"error":{"code":"x","message":""}}',
    "not an object": b'{"jsonrpc":"2.0","id":1,"result":[]}',
    "not a JSON-RPC": b'{"id":1,"result":{}}',
}


@pytest.mark.parametrize("cause", MALFORMED)
def test_a_malformed_reply_names_its_cause_and_not_its_content(cause):
    broken = decode_reply(1, 200, MALFORMED[cause]).broken

    assert broken.kind == "malformed"
    assert cause in broken.cause
    assert "private" not in broken.cause


@pytest.mark.parametrize("body", [b"<html>", b'{"error":"denied"}', b"", b"\xff"])
def test_an_http_error_is_not_a_break(body):
    exchange = decode_reply(1, 502, body)

    assert (exchange.broken, exchange.response, exchange.body) == (None, None, body.decode(errors="replace"))


@pytest.mark.parametrize(("status", "code"), [(400, -32000), (None, -32700)])
def test_an_error_may_lack_the_id_of_a_request_that_was_not_read(status, code):
    exchange = decode_reply(1, status, b'{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":""}}' % code)

    assert exchange.response["error"]["code"] == code


def test_millions_of_values_are_refused_but_not_millions_of_commas():
    assert decode_reply(1, 200, result(b"[%b{}]" % (b"{}," * 1_000_000))).broken.kind == "oversize"
    assert decode_reply(1, 200, result(b'"%b"' % (b"{}," * 1_000_000))).broken is None


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("piece", [1, 1000])
def test_events_are_the_same_however_they_are_cut(newline, piece):
    raw = (
        b"\xef\xbb\xbfid: 1\nretry: 250\ndata:\n\n: hi\n\nevent: other\ndata: x\n\ndata: a\ndata:b\n\nid: 2\ndata: cut"
    )
    raw = raw.replace(b"\n", newline)
    stream = EventStream()

    assert list(stream.messages(raw[at : at + piece] for at in range(0, len(raw), piece))) == [b"a\nb"]
    assert (stream.last_id, stream.retry) == ("1", 0.25)


@pytest.mark.parametrize(
    ("value", "header"),
    [
        ("us west", "us west"),
        (42, "42"),
        (False, "false"),
        (None, None),
        ([1], None),
        ("Hello, 世界", "=?base64?SGVsbG8sIOS4lueVjA==?="),
        (" padded ", "=?base64?IHBhZGRlZCA=?="),
        ("line1\nline2", "=?base64?bGluZTEKbGluZTI=?="),
        ("=?base64?literal?=", "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?="),
    ],
)
def test_annotated_arguments_are_mirrored(value, header):
    schema = {"properties": {"a": {"properties": {"b": {"x-mcp-header": "B"}}}, "c": {"x-mcp-header": "C\r\nX"}}}

    headers = mirrored_headers("tools/call", {"name": "t", "arguments": {"a": {"b": value}, "c": "x"}}, schema)

    assert headers.pop("Mcp-Param-B", None) == header
    assert headers == {"Mcp-Method": "tools/call", "Mcp-Name": "t"}
