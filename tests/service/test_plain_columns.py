"""The compiled reader of JSON columns gives exactly what a JSON parser does, or gives up."""

import json
import random

import numpy as np
import pytest

from service.wire.plain_columns import compile_reader, read_columns


@pytest.fixture(scope="module", autouse=True)
def compiled():
    compile_reader()


def is_read(text):
    found = read_columns(text.encode())
    if found:
        expected = json.loads(text)
        assert set(expected) <= {"u", "d", "after"}
        for key, values in zip("ud", found, strict=False):
            assert values.tolist() == np.array(expected[key], float).tolist(), text
        assert found[2] == expected.get("after")
    return found is not None


@pytest.mark.parametrize("layout", [{}, {"indent": 2}, {"separators": ",:"}, {"sort_keys": True}])
def test_usual_bodies_are_read(layout):
    rows = np.random.default_rng(0).normal(size=(20_000, 3)) * [1, 1e6, 1e3]
    rows[abs(rows) < 1e-4] = 0
    assert is_read(json.dumps({"u": rows.tolist(), "d": [1] * len(rows), "after": 7}, **layout))


def test_numbers_are_rounded_correctly():
    chance = random.Random(0)
    numbers = [
        f"{chance.randrange(10 ** chance.randint(1, 21))}e{chance.randint(-25, 25)}"
        for _ in range(20_000)
    ]
    # Halfway between two doubles, and just beside.
    for whole in (chance.randrange(2**52, 2**53) for _ in range(3000)):
        numbers += [f"{whole}.5", f"{whole}.49", f"{whole}.51", f"{2 * whole + 1}"]
    read = [is_read(f'{{"u": [[{number}]], "d": [-{number}]}}') for number in numbers]
    assert sum(read) > len(read) / 2


def test_a_damaged_body_is_read_only_if_it_is_still_right():
    chance, read = random.Random(0), 0
    for _ in range(50_000):
        text = list('{"after": 10, "u": [[1.5, -0.25e+2], [0, 3E1]], "d": [10, 2]}')
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(text))
            text[at : at + chance.randint(0, 3)] = chance.choice(["", *'[]{},:" .-+eE019nu\n\0'])
        read += is_read("".join(text))
    assert 1000 < read < 25_000
