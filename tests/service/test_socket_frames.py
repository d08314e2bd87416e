"""The fast path for WebSocket frames follows RFC 6455, however the bytes arrive."""

import json
import time

import numpy as np
import pytest
from websockets.frames import Opcode

from tests.service.frames import BareSocket, frame
from tests.service.support import QKLMS, Twin, assert_error, decode, encode, eventually, samples

SAMPLE = '{"u": [1, 2], "d": 3}'
CLOSE = frame((1000).to_bytes(2), Opcode.CLOSE)
MAX_BODY = 2**24


@pytest.fixture
def client(session):
    with BareSocket(session.create()) as connected:
        yield connected


def fragments(payload, opcode, cuts, between=b""):
    parts = [payload[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    return between.join(
        frame(part, Opcode.CONT if number else opcode, fin=number == len(cuts))
        for number, part in enumerate(parts)
    )


@pytest.mark.parametrize("size", [125, 126, 127, 2**16 - 1, 2**16, MAX_BODY])
def test_each_length_encoding_of_a_message(client, size):
    client.send(frame(SAMPLE.ljust(size)), frame(SAMPLE))
    assert [client.reply()["step"] for _ in range(2)] == [1, 2]


@pytest.mark.parametrize("count", [6, 7, 4094, 4095])
def test_each_length_encoding_of_a_reply(client, count):
    client.send(frame(encode("binary", samples(count)), Opcode.BINARY))
    assert decode("binary", bytes(client.receive().data)) == Twin(QKLMS).reply(samples(count))


def test_frames_split_at_every_byte(client):
    two = frame(SAMPLE.ljust(130)) + frame(SAMPLE)
    for cut in range(1, len(two)):
        client.send(two[:cut])
        time.sleep(0.001)  # so that the halves are likely to be read apart
        client.send(two[cut:])
        assert [client.reply()["step"] for _ in range(2)] == [2 * cut - 1, 2 * cut]


@pytest.mark.parametrize("seed", range(3))
def test_whole_fragmented_and_control_frames_keep_their_order(client, seed):
    random, twin = np.random.default_rng(seed), Twin(QKLMS)
    expected, wire, pings = [], b"", 0
    for number in range(1500):
        rows, form = samples(random.integers(1, 4), seed=number), random.choice(["binary", "array"])
        payload, opcode = encode(form, rows), Opcode.BINARY if form == "binary" else Opcode.TEXT
        cuts = sorted(random.integers(0, 50, random.choice([0, 0, 1, 3])))
        wire += fragments(payload, opcode, cuts, frame("hi", Opcode.PING) + frame("", Opcode.PONG))
        pings += len(cuts)
        expected.append((form, twin.reply(rows)))
    for part in np.split(np.frombuffer(wire, np.uint8), sorted(random.integers(0, len(wire), 200))):
        client.send(part.tobytes())
    received = [client.receive() for _ in range(len(expected) + pings)]
    assert [each.data for each in received if each.opcode == Opcode.PONG] == [b"hi"] * pings
    replies = [each for each in received if each.opcode != Opcode.PONG]
    for reply, (form, columns) in zip(replies, expected, strict=True):
        data = bytes(reply.data)
        assert decode(form, data if reply.opcode == Opcode.BINARY else data.decode()) == columns


@pytest.mark.parametrize("cuts", [[], [MAX_BODY], [10, 2**23, MAX_BODY + 1]])
def test_an_oversized_message_is_refused_in_its_turn(client, cuts):
    oversized = fragments(SAMPLE.ljust(MAX_BODY + 1), Opcode.TEXT, cuts)
    client.send(frame(SAMPLE), oversized, fragments(SAMPLE, Opcode.TEXT, [5]), frame(SAMPLE))
    assert client.reply()["step"] == 1
    assert_error(client.reply(), "too_large", str(MAX_BODY))
    assert [client.reply()["step"] for _ in range(2)] == [2, 3]


def test_an_oversized_frame_is_refused_from_its_header(client):
    client.send(b"\x82\xff" + (2**40).to_bytes(8))
    assert_error(client.reply(), "too_large")


@pytest.mark.parametrize("payload", ["", '{"é": 1}', "é"])
def test_an_empty_or_garbled_text_is_answered(client, payload):
    client.send(frame(payload), frame(SAMPLE))
    assert client.reply()["error"]["code"] in ("unreadable", "invalid_request")
    assert client.reply()["step"] == 1


@pytest.mark.parametrize("cuts", [[], [3]])
@pytest.mark.parametrize("payload", [b'{"id": "\xff"}', b'{"u": [1], "id": "\xc3"}'])
def test_text_that_is_not_utf_8_closes_the_socket(session, client, payload, cuts):
    client.send(fragments(payload, Opcode.TEXT, cuts), frame(SAMPLE))
    assert client.until_closed() == ([], 1007)
    assert session.post(json.loads(SAMPLE))["step"] == 1


@pytest.mark.parametrize(
    "broken",
    [
        pytest.param(frame(SAMPLE, mask=False), id="unmasked"),
        pytest.param(b"\xc1" + frame(SAMPLE)[1:], id="reserved bit"),
        pytest.param(b"\x83" + frame(SAMPLE)[1:], id="unknown opcode"),
        pytest.param(frame(SAMPLE, Opcode.CONT), id="continues nothing"),
        pytest.param(frame("", fin=False) + frame(SAMPLE), id="interrupts a message"),
        pytest.param(b"\x09" + frame("")[1:], id="fragmented ping"),
        pytest.param(b"\x89" + frame("x" * 126)[1:], id="long ping"),
        pytest.param(frame(b"\x03", Opcode.CLOSE), id="half a closing code"),
    ],
)
def test_nothing_is_applied_after_a_broken_frame(session, client, broken):
    client.send(broken, frame(SAMPLE))
    assert client.until_closed() == ([], 1002)
    assert session.post(json.loads(SAMPLE))["step"] == 1


def test_nothing_is_applied_after_a_closing_frame(session, client):
    client.send(CLOSE, frame(SAMPLE))
    assert client.until_closed() == ([], 1000)
    assert session.post(json.loads(SAMPLE))["step"] == 1


def test_a_backlog_before_the_closing_frame_is_applied(session, client):
    twin, rows = Twin(QKLMS), samples(5000)
    client.send(*(frame(encode("single", row[None])) for row in rows), CLOSE)
    payloads, code = client.until_closed()
    assert code == 1000
    assert [json.loads(payload)["y"] for payload in payloads] == twin.reply(rows)["y"][
        : len(payloads)
    ]
    eventually(lambda: session.step == 5000)
    assert session.snapshot() == twin.snapshot()


def test_half_a_message_is_dropped_with_its_connection(session):
    with BareSocket(session.create()) as client:
        client.send(frame(SAMPLE), frame(SAMPLE, fin=False))
        assert client.reply()["step"] == 1
    assert session.post(json.loads(SAMPLE))["step"] == 2
