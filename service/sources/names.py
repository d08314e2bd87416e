"""Which session each device's field has.

It is `{source}.{device}.{field}` where that can be. But the devices `a.b` and `a`, with the fields
`c` and `b.c`, would both want one name. So names are claimed in the store, and one that is taken
or too long ends in a digest of its owner.
"""

import hashlib
import re

import orjson

from service.sources.points import Device
from service.store.source_table import SourceTable

Owner = tuple[Device, str]  # and its field

_FORBIDDEN = re.compile(r"[^A-Za-z0-9_.:-]")
_DIGEST_BYTES = 6


def stored_names(table: SourceTable, source: str) -> dict[Owner, str]:
    claims = ((orjson.loads(owner), name) for owner, name in table.names(source).items())
    return {(tuple(device), field): name for (_, *device, field), name in claims}


def claim_names(
    table: SourceTable, source: str, owners: list[Owner], longest: int
) -> dict[Owner, str]:
    names: dict[Owner, str] = {}
    for is_marked in False, True:
        wanted: dict[str, tuple[Owner, str]] = {}
        for owner in owners:
            if owner not in names:
                parts = [source, *owner[0], owner[1]]
                key, name = orjson.dumps(parts).decode(), _FORBIDDEN.sub("_", ".".join(parts))
                if is_marked or len(name) > longest:
                    digest = hashlib.blake2b(key.encode(), digest_size=_DIGEST_BYTES).hexdigest()
                    name = f"{name[: max(longest - len(digest) - 1, 1)]}-{digest}"
                wanted.setdefault(name, (owner, key))
        if wanted:
            held = table.claim(source, {name: key for name, (_, key) in wanted.items()})
            names |= {owner: name for name, (owner, key) in wanted.items() if held[name] == key}
    return names
