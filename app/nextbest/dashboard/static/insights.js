// What the model has learnt: which cards there are, and the one on interactions.

import { address } from "./api.js";
import { h } from "./dom.js";
import { effectsCard } from "./effects.js";
import { read } from "./feeds.js";
import { brief, number, percent, plural } from "./format.js";
import { predictionCard } from "./prediction.js";
import { choice } from "./state.js";
import { surfaceCard } from "./surface.js";
import { trustCard } from "./trust.js";
import {
  alert,
  badge,
  card,
  empty,
  freshness,
  meter,
  pagedTable,
  select,
  when,
} from "./widgets.js";

// Smaller shares of the variance are rounding errors.
const MIN_STRENGTH = 5e-5;
const MIN_PAIRS_BESIDE_PLOT = 5;

export function readInsights({ summary, api, wait, workerRest }) {
  const [metric = null] = choice("insight metric");
  return read("insights", address(`${api}/insights`, { metric, wait }), summary.results_version, {
    rest: () => workerRest,
    selection: metric,
  });
}

/** They apply to every card of the section. */
export function insightTools({ summary, spec, insights }) {
  const metrics = spec.metric_columns.map((name) => [name, name]);
  const [metric, setMetric] = choice("insight metric", spec.metric_columns[0]);
  const subject = spec.tasks?.target
    ? `For ${brief(spec.tasks.target)}`
    : `Weighted mean over ${plural(summary.tasks, "task")}`;
  return [
    freshness(insights),
    summary.tasks > 0 && badge(subject, "info"),
    metrics.length > 1 && select("Metric", metrics, metric, setMetric),
  ];
}

export function insightCards(study) {
  const { data } = study.insights;
  if (!data?.model)
    return h(
      "div.card",
      null,
      when(study.insights, () => empty("The model needs more results.")),
    );
  const { warning } = data.model;
  const [isRevealed, setRevealed] = choice("poor insights revealed", false);
  const isShown = !warning || isRevealed;
  // A lone parameter's effect is the posterior, and its importance is always the whole.
  const hasEffects = data.effects.length > 1;
  const pairs = data.interactions.filter(
    (each) => isShown && (each.strength >= MIN_STRENGTH || each.graph_weight != null),
  );
  const reveal = h(
    "button",
    { type: "button", onclick: () => setRevealed(!isRevealed) },
    isRevealed ? "Hide them" : "Show them anyway",
  );
  return [
    warning && alert(h("span", null, warning), hasEffects && reveal),
    data.surface && surfaceCard(study),
    isShown && hasEffects && effectsCard(study, !pairs.length && data.interactions.length > 0),
    trustCard(study, pairs.length < MIN_PAIRS_BESIDE_PLOT),
    pairs.length > 0 && interactionsCard(study, pairs),
    predictionCard(study),
  ];
}

function interactionsCard({ spec }, interactions) {
  const bar = (field, name, format, least = 0) => {
    const most = Math.max(least, ...interactions.map((each) => Math.abs(each[field] ?? 0)));
    return (each) =>
      each[field] != null ? [format(each[field]), meter(Math.abs(each[field]) / most, name)] : null;
  };
  const claimed = bar("graph_weight", "Weight in the graph", (weight) => number(weight, 2));
  const columns = [
    {
      title: "Pair",
      kind: "name",
      cell: ({ source, target }) => `${brief(source)} × ${brief(target)}`,
    },
    {
      title: "Found by the model",
      kind: "number",
      cell: bar("strength", "Strength", (share) => percent(share, 2), 0.01),
    },
    spec.has_graph && {
      title: "Claimed by the graph",
      kind: "number",
      cell: (each) => claimed(each) ?? badge("no edge", "warn"),
    },
  ];
  const note =
    "Pairs in which the effect of one depends on the other, and their share of the variation.";
  return card(
    { id: "interactions", title: "Strongest interactions", note },
    pagedTable("interactions", columns, interactions, { size: 10 }),
  );
}
