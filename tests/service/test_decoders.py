"""Properties of the decoders: formats agree, and any bytes give a message or a refusal."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from kafcore import Config, KafError
from service.errors import ServiceError, refusal
from service.wire import decoding, json_samples
from service.wire.messages import Form
from service.wire.replies import to_json
from tests.service.support import encode

FORMS = {"binary": Form.BINARY, "lines": Form.LINES}
CONFIGS = [
    Config.parse(given) for given in ({}, {"inputs": 2}, {"inputs": ["a", "b"]}, {"lags": 1})
]

tables = arrays(
    np.float64,
    st.tuples(st.integers(1, 6), st.integers(2, 4)),
    elements=st.floats(allow_infinity=False),
)
leaves = st.none() | st.floats() | st.integers() | st.booleans() | st.text(max_size=2)
values = st.recursive(
    st.none() | st.integers(0, 2) | leaves,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab]"), inner),
    max_leaves=8,
)
numbers = st.none() | st.integers(0, 2)
rows = numbers | st.lists(numbers, max_size=3) | st.dictionaries(st.sampled_from("ab"), numbers)
columns = numbers | st.lists(numbers, max_size=3)
nearly_right = st.fixed_dictionaries(
    {},
    optional={
        "u": rows | st.lists(rows, max_size=3) | st.dictionaries(st.sampled_from("ab"), columns),
        **dict.fromkeys(["d", "t", "id"], columns),
    },
)
objects = nearly_right | st.dictionaries(st.sampled_from(["u", "d", "t", "id", "after"]), values)


def outcomes(body, form):
    """What each kind of session makes of a body: rows, or the status of a refusal."""
    for config in CONFIGS:
        try:
            message = decoding.decode(body, form, 1000)
            if isinstance(message, ServiceError):
                raise message
            batch = message.batch_for(config)
        except (KafError, ServiceError) as error:
            assert json.loads(to_json(refusal(error).body))["error"]["message"]
            assert 400 <= refusal(error).status < 500
            yield refusal(error).status
        else:
            assert len(batch.rows) == message.count == len(batch.ids or batch.rows)
            assert batch.t is None or batch.t.shape == (message.count,)
            assert batch.rows.flags.c_contiguous
            # A session refuses rows of another width, whether or not the decoder already has.
            fits = config.input_count in (None, batch.rows.shape[1] - 1)
            yield batch.rows.tobytes() if fits else 422


@given(tables, st.none() | st.integers(0, 2**53), st.sampled_from(["columns", "array", *FORMS]))
def test_every_format_carries_the_very_same_numbers(table, after, form):
    body = encode(form, table, after)
    body = body if form == "binary" else body.encode()
    message = decoding.decode(body, FORMS.get(form, Form.SINGLE), 1000)
    assert message.after == after
    np.testing.assert_array_equal(message.batch_for(CONFIGS[0]).rows, table, strict=True)


@settings(max_examples=1500)
@given(objects | st.lists(objects, max_size=3))
def test_any_json_gives_rows_or_a_refusal(value):
    assert len(list(outcomes(json.dumps(value).encode(), Form.SINGLE))) == len(CONFIGS)


@settings(max_examples=500)
@given(objects, st.integers(0, 60), st.binary(max_size=30), st.sampled_from(Form))
def test_any_bytes_give_rows_or_a_refusal(value, at, noise, form):
    text = json.dumps(value).encode()
    assert len(list(outcomes(text[:at] + noise + text[at:], form))) == len(CONFIGS)


@settings(max_examples=1000)
@given(objects, st.integers(1, 12))
def test_decoding_in_pieces_changes_nothing(value, piece_bytes):
    body = json.dumps(value).encode()
    whole = list(outcomes(body, Form.SINGLE))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_samples, "PIECE_BYTES", piece_bytes)
        assert list(outcomes(body, Form.SINGLE)) == whole
