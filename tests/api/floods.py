"""Bodies made to exhaust a parser or a validator: the route, a builder, words of the refusal."""

import itertools
import json
import string

from nextbest import limits
from tests.support.api import spec, tilts

ROOM = limits.BODY_BYTES - 1_000


def repeated(item, most=ROOM):
    return ",".join([item] * min(most, ROOM // (len(item) + 1)))


def members(count, value="0"):
    keys = itertools.product(string.ascii_letters, repeat=4)
    return ",".join(f'"{"".join(key)}":{value}' for key in itertools.islice(keys, count))


def rows(row):
    return f'{{"trials":[{repeated(row, limits.TRIALS_PER_IMPORT)}]}}'


def parameters(parameter):
    return f'{{"parameters":[{repeated(parameter, limits.PARAMETERS)}]}}'


CREATE, ASK, IMPORT = "/v1/studies", "{study}/ask", "{study}/trials"
FLOODS = {
    "tiny values": (ASK, lambda: f'{{"metadata":{{"a":[{repeated("0")}]}}}}', "64 KiB"),
    "tiny floats": (IMPORT, lambda: f'{{"trials":[{repeated("0.1")}]}}', "10,000 trials"),
    "keys": (ASK, lambda: f'{{"metadata":{{{members(ROOM // 9)}}}}}', "64 KiB"),
    "unknown keys": (ASK, lambda: f"{{{members(100_000)}}}", "unknown keys"),
    "arrays": (ASK, lambda: f"[{repeated('[]')}]", "1,000,000 arrays"),
    "arrays after escapes": (ASK, lambda: r'["\\","\"",' + repeated("[]") + "]", "1,000,000"),
    "small objects": (ASK, lambda: "[" + repeated('{"a":0.1}', 999_999) + "]", "JSON object"),
    "nesting": (ASK, lambda: '{"metadata":' + '{"a":' * 999_000, "16 levels"),
    "one long key": (ASK, lambda: f'{{"{"k" * ROOM}":0}}', "not a known field"),
    "one long number": (ASK, lambda: f'{{"count":{"9" * ROOM}}}', "out of range"),
    "one long value": (
        IMPORT,
        lambda: json.dumps({"trials": [{"parameters": tilts("v" * ROOM)}]}),
        "is not one of",
    ),
    "an error a value": (
        IMPORT,
        lambda: rows(f'{{"parameters":{{{members(5_000, "NaN")}}}}}'),
        "finite",
    ),
    "an error a metric": (
        IMPORT,
        lambda: rows(f'{{"parameters":{{}},"metrics":{{{members(10_000, "NaN")}}}}}'),
        "finite",
    ),
    "an error a key of a row": (IMPORT, lambda: rows(f"{{{members(100)}}}"), "required"),
    "an error a row": (IMPORT, lambda: rows(f'{{"parameters":{{"{"k" * 1000}":0}}}}'), "not a"),
    "an error a key of a parameter": (
        CREATE,
        lambda: parameters(f'{{"type":"boolean",{members(99)}}}'),
        "required",
    ),
    "an error a listed value": (
        CREATE,
        lambda: parameters(f'{{"name":"x","type":"ordinal","values":[{repeated("NaN", 9_999)}]}}'),
        "finite",
    ),
    "an error a key of an edge": (
        CREATE,
        lambda: json.dumps(spec("s", graph={"edges": [dict.fromkeys(range(1_000_000), 0)]})),
        "unknown keys",
    ),
    "an error an edge": (
        CREATE,
        lambda: f'{{"graph":{{"edges":[{repeated(f"{{{members(17)}}}", limits.EDGES)}]}}}}',
        "required",
    ),
}
