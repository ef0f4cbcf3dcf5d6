"""What the default is meant to reach, judged from the runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from benchmarks.methods.base import Method
from benchmarks.regret import Outcome, Pairing


@dataclass(frozen=True)
class Verdict:
    target: str
    measured: str
    is_met: bool


#: Takes the product's outcome and the peers'.
Target = Callable[[Outcome, Sequence[Outcome]], Verdict]


def regret_at_most(share: Fraction, of: Method | None = None) -> Target:
    """Of one peer's regret, or by default of every peer's."""

    def judge(ours: Outcome, peers: Sequence[Outcome]) -> Verdict:
        rivals = [peer for peer in peers if of in (None, peer.method)]
        closest = max(rivals, key=lambda peer: (Pairing.of(ours, peer).share, -peer.final.mean()))
        pairing = Pairing.of(ours, closest)
        limit = "no more than" if share == 1 else f"at most {share} of"
        return Verdict(
            f"regret {limit} {of.title if of else 'the best peer'}'s",
            f"{pairing.share:.3f} of {closest.method.title}'s, on {_seeds(pairing)}",
            pairing.share <= share,
        )

    return judge


def matches_at_least(share: Fraction) -> Target:
    def judge(ours: Outcome, peers: Sequence[Outcome]) -> Verdict:
        return Verdict(
            f"best known matched in {'every run' if share == 1 else f'{share} of the runs'}",
            f"{ours.matches} of {ours.seeds}",
            ours.matches >= share * ours.seeds,
        )

    return judge


def level_or_ahead(ours: Outcome, peers: Sequence[Outcome]) -> Verdict:
    """With every peer. The verdict names one that is clearly ahead, or else the best."""

    def shortfall(peer: Outcome) -> tuple[bool, float]:
        pairing = Pairing.of(ours, peer)
        return pairing.standing == "behind", pairing.difference.mean

    closest = max(peers, key=shortfall)
    pairing = Pairing.of(ours, closest)
    return Verdict(
        "level with the best peer, or ahead",
        f"{pairing.standing}: {pairing.difference:+.3f} against {closest.method.title}, "
        f"on {_seeds(pairing)}",
        pairing.standing != "behind",
    )


def _seeds(pairing: Pairing) -> str:
    return f"{len(pairing.ours)} seeds" if len(pairing.ours) > 1 else "one seed only"
