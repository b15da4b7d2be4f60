"""Damage of the kinds that reach a reader: a value swapped for another anywhere in a document, or bytes changed."""

import json
import re

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

ODD_VALUES = [None, True, False, 0, -1, 1.5, 1e308, 10**30, "", " ", "{0}", "$x", "\0", "\ud800", "中文"]
ODD_VALUES += [[], [None], [[]], [{}], ["a", 1], {}, {"": None}, {"id": []}, {"type": {}}]
JSON = st.recursive(
    st.sampled_from(ODD_VALUES) | st.text(max_size=8) | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=6,
)
#: Uniform choices, where Hypothesis's own would crowd at the start of a file.
RANDOM = st.randoms(use_true_random=True)
_EMBEDDED = re.compile(r"\{.*\}", re.DOTALL)
_FRAGMENTS = [
    b"",
    b"\n",
    b"\r\n",
    b"\0",
    b"\xff",
    b"\xef\xbb\xbf",
    b"\t",
    b"- ",
    b"? ",
    b"<<: ",
    b"&a ",
    b"*a",
    b"!!set ",
]
_FRAGMENTS += [
    b"!!binary ",
    b"!!timestamp ",
    b"!!int ",
    b"!!bool ",
    b"!!map ",
    b"!!seq ",
    b"---\n",
    b"NaN",
    b"1e999",
    b"\\ud800",
]
_FRAGMENTS += [bytes([byte]) for byte in b"{}[]\"':,#$\\"]


def seeded(examples):
    return settings(
        max_examples=examples, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )


def mutated(value, random):
    """A copy with one part removed or replaced, also within JSON that a string holds, as results and events do."""
    if isinstance(value, dict | list) and value and random.random() < 0.9:
        copy = value.copy()
        keys = list(copy) if isinstance(copy, dict) else range(len(copy))
        key = random.choices(keys, [len(repr(copy[key])) ** 0.5 for key in keys])[0]
        if random.random() < 0.1:
            del copy[key]
        else:
            copy[key] = mutated(copy[key], random)
        return copy
    if isinstance(value, str) and (found := _EMBEDDED.search(value)) and random.random() < 0.9:
        try:
            return value.replace(found[0], json.dumps(mutated(json.loads(found[0]), random)))
        except ValueError:
            pass
    return random.choice(ODD_VALUES)


def spliced(data, random):
    start = random.randrange(len(data))
    return data[:start] + random.choice(_FRAGMENTS) + data[start + random.choice([0, 0, 1, 7, 60]) :]
