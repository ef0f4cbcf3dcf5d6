"""What the clients were promised, and the audit of the stored trials against it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime


@dataclass
class Ledger:
    """Clients only append and set keys, so their threads need no lock."""

    asks: dict = field(default_factory=dict)
    """An ask's idempotency key to its final reply, or to None while it has none."""
    results: dict = field(default_factory=dict)
    """A trial's id to its acknowledged value. No two results have the same value."""
    batches: list = field(default_factory=list)
    """The sizes of the tells that had many."""
    reports: dict = field(default_factory=dict)
    """A trial's id to its acknowledged value at each step."""
    releases: dict = field(default_factory=dict)
    """A trial's id to the moment at which it was given back."""
    imported: list = field(default_factory=list)
    """The ids of acknowledged rows."""
    specs: dict = field(default_factory=dict)
    """A study's name to the parameters of each acknowledged revision."""
    asked_under: dict = field(default_factory=dict)
    """An ask's key to its study, and the revision that was acknowledged before it was sent."""

    def replies(self):
        return [reply for reply in self.asks.values() if reply]

    def handed_out(self):
        return [trial for reply in self.replies() for trial in reply["trials"]]

    def failed_asks(self):
        return [reply for reply in self.replies() if reply["status"] == "failed"]


def audit(ledger, studies):
    """Every broken promise, in words. `studies` holds a list of trials for each study."""
    stored = {trial["id"]: trial for trials in studies for trial in trials}
    findings = [*_asks(ledger, stored), *_results(ledger, stored), *_reports(ledger, stored)]
    findings += _spaces(ledger)
    lapses = {t["id"]: t["expires_at"] for t in ledger.handed_out()} | ledger.releases
    for trials in studies:
        if [trial["number"] for trial in trials] != list(range(1, len(trials) + 1)):
            findings.append("gap in a study's trial numbers")
        findings += _repeats(trials, lapses)
    return findings


def _asks(ledger, stored):
    yield from (f"ask unanswered: {key}" for key, reply in ledger.asks.items() if not reply)
    handed = ledger.handed_out()
    for trial in handed:
        if stored.get(trial["id"], {}).get("parameters") != trial["parameters"]:
            yield f"trial lost: {trial['id']}"
    yield from (f"trial lost: {each}" for each in ledger.imported if each not in stored)
    times = Counter(trial["id"] for trial in handed)
    yield from (f"trial given to two asks: {each}" for each, n in times.items() if n > 1)
    # A request that was sent again and acted twice leaves a trial that no client knows of.
    for each in stored.keys() - times.keys() - set(ledger.imported):
        yield f"trial nobody received: {each}"


def _spaces(ledger):
    for key, (study, revision) in ledger.asked_under.items():
        for trial in (ledger.asks.get(key) or {"trials": ()})["trials"]:
            if trial["spec_revision"] < revision:
                yield f"trial of an old spec: {trial['id']}"
            elif not _fits(trial["parameters"], ledger.specs[study][trial["spec_revision"] - 1]):
                yield f"trial outside its spec: {trial['id']}"


def _fits(values, parameters):
    active = [
        p for p in parameters if all(values[n] in own for n, own in p.get("when", {}).items())
    ]
    return values.keys() == {p["name"] for p in active} and all(
        p["low"] <= values[p["name"]] <= p["high"] for p in active
    )


def _results(ledger, stored):
    values = {each: t["metrics"]["reward"] for each, t in stored.items() if t["metrics"]}
    for each, value in ledger.results.items():
        if values.get(each) != value:
            yield f"result lost: {each}"
    yield from (f"result stored twice: {v}" for v, n in Counter(values.values()).items() if n > 1)
    yield from (f"result nobody told: {each}" for each in values.keys() - ledger.results.keys())


def _reports(ledger, stored):
    for each, trial in stored.items():
        kept = [(report["step"], report["value"]) for report in trial["reports"]]
        if kept != sorted(ledger.reports.get(each, {}).items()):
            yield f"reports lost or doubled: {each}"


def _repeats(trials, lapses):
    """Only an import may bring a configuration again, or one retry for each lease that ran out."""
    seen, unused_lapses = set(), defaultdict(list)
    for trial in trials:
        # A retry may have gained `extra`, with its earlier value, or have lost it.
        configuration = repr({"extra": 0} | trial["parameters"])
        unused = unused_lapses[repr({"extra": 0} | trial["parameters"] | {"extra": 0})]
        if trial["origin"] == "retry":
            if unused and min(unused) <= datetime.fromisoformat(trial["created_at"]):
                unused.remove(min(unused))
            else:
                yield f"retry without a lapse: {trial['id']}"
        elif trial["origin"] != "imported" and configuration in seen:
            yield f"configuration handed out twice: {trial['id']}"
        seen.add(configuration)
        if lapse := lapses.get(trial["id"]):
            unused.append(datetime.fromisoformat(lapse))
