"""Changes the studies' specs while clients work on them."""

from tests.faults.simulator import PARAMETERS

# Imports keep to values that every revision has, and at which this parameter is inactive.
EXTRA = {"name": "extra", "type": "integer", "low": 0, "high": 1, "when": {"x1": [3]}}


def revise(line, ledger, study, random):
    """Widens or narrows a range, and perhaps adds or removes a parameter."""
    known = ledger.specs[study]
    first = PARAMETERS[0] | {"high": random.choice(sorted({2, 3, 4} - {known[-1][0]["high"]}))}
    body = {"parameters": [first, *PARAMETERS[1:]], "spec_revision": len(known)}
    if random.random() < 0.5:
        body |= {"parameters": [*body["parameters"], EXTRA], "earlier_values": {"extra": 0}}
    reply = line.send("PATCH", f"/v1/studies/{study}", body, f"revision {len(known)}")
    assert reply["spec_revision"] == len(known) + 1, "a change was made twice, or not at all"
    known.append(body["parameters"])
