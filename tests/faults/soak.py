"""The long form of the fault test. It prints its figures, and fails if a promise was broken."""

import argparse
import statistics
import sys
import time
from collections import Counter

from tests.faults.cluster import TAKEOVER_SECONDS
from tests.faults.ledger import audit
from tests.faults.storm import weather
from tests.support.postgres import find_programs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--trials", type=int, default=10_000)
    parser.add_argument("--faults", type=int, default=100)
    options = parser.parse_args()
    programs = find_programs() or sys.exit("PostgreSQL is not installed: no pg_ctl was found.")
    started = time.monotonic()
    after = weather(programs, options.seed, options.trials, options.faults)

    ledger = after.ledger
    findings = audit(ledger, after.studies)
    origins = Counter(trial["origin"] for trials in after.studies for trial in trials)
    print(f"Seed {options.seed}, {time.monotonic() - started:.0f} s")
    print(f"Faults: {after.faults.total()} {dict(after.faults)}")
    print(f"Changes of spec: {sum(len(each) - 1 for each in ledger.specs.values())}")
    print(f"Replies dropped: {after.dropped_replies}")
    print(f"Trials: {origins.total()} {dict(origins)}")
    print(f"Results acknowledged: {len(ledger.results)}; releases: {len(ledger.releases)}")
    print(f"Reports acknowledged: {sum(map(len, ledger.reports.values()))}")
    print(f"Batch tells: {len(ledger.batches)}, of {sum(ledger.batches)} results")
    print(f"Asks: {len(ledger.asks)}; failed: {len(ledger.failed_asks())}")
    if seconds := after.takeover_seconds:
        print(
            f"A killed worker's ask was taken up again after {statistics.median(seconds):.1f} s "
            f"(median of {len(seconds)}), and {max(seconds):.1f} s at most"
        )
    print(f"Broken promises: {len(findings)}", *findings[:20], sep="\n")
    for reply in ledger.failed_asks():
        print(f"Failed ask: {reply['message']}")
    errors = [line for line in after.logs.splitlines() if '"level": "error"' in line]
    print(f"Errors in the logs: {len(errors)}", *(line[-600:] for line in errors[:10]), sep="\n")
    too_slow = max(after.takeover_seconds, default=0) > TAKEOVER_SECONDS
    sys.exit(bool(findings or ledger.failed_asks() or too_slow))


if __name__ == "__main__":
    main()
