"""A study's insights, in words and tables."""

from ..._replies import Effect, Insights
from ..._values import spelt, when_in_words
from . import views
from .printing import Table

MAX_EFFECTS, MAX_INTERACTIONS = 10, 5


def insights_summary(insights: Insights, direction: str, *, in_full: bool) -> list[str | Table]:
    """`direction` is that of their objective."""
    model, stopping = insights.model, insights.stopping
    if model is None or stopping is None:
        return []
    effects = insights.effects if in_full else insights.effects[:MAX_EFFECTS]
    pairs = insights.interactions if in_full else insights.interactions[:MAX_INTERACTIONS]
    verdict = (
        f"Advice: {stopping.advice}. {stopping.reason}\n"
        f"Trust: {model.trust}. The model explains {max(model.r_squared, 0):.0%} of the variance "
        f"of results that it is not given, and {model.coverage:.0%} of them lie within its error "
        "bars.\n"
        f"By its own estimate it has learnt {model.known:.0%} of how {insights.objective} varies "
        "over all configurations."
    )
    if model.warning:
        return [verdict, f"{model.warning} The ranking is left out; --json has it."]
    best = [_best_value(effect, direction) for effect in effects]
    importances = views.filled_columns(
        [
            ("Parameter", [effect.parameter for effect in effects]),
            ("Importance", [f"{effect.importance:.1%}" for effect in effects]),
            ("Best on average", [value for value, _ in best]),
            (f"Effect on {insights.objective}", [amount for _, amount in best]),
            ("Judged where", [when_in_words(effect.when) for effect in effects]),
        ]
    )
    interactions = views.filled_columns(
        [
            ("Interaction", [f"{pair.source} and {pair.target}" for pair in pairs]),
            ("Strength", [f"{pair.strength:.1%}" for pair in pairs]),
            ("Graph's weight", [views.measured(pair.graph_weight) for pair in pairs]),
        ]
    )
    return [verdict, importances, interactions if pairs else ""]


def _best_value(effect: Effect, direction: str) -> tuple[str, str]:
    if not effect.values:
        return "", ""
    place = effect.mean.index((max if direction == "maximize" else min)(effect.mean))
    value = effect.values[place]
    amount = f"{effect.mean[place]:+.3g} +/- {effect.sd[place]:.2g}"
    return views.measured(value) if isinstance(value, float) else spelt(value), amount
