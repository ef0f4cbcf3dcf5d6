// The few figures at the top of a study's page.

import { h } from "./dom.js";
import { NOTHING, change, count, number, plural, standing } from "./format.js";
import { meter } from "./widgets.js";

function tile(id, title, figure, note, tone) {
  return h(
    "div.tile",
    { id, key: id, "data-tone": tone },
    h("dt", null, title),
    h("dd.figure", null, figure),
    h("dd.note", null, note),
  );
}

export function tiles(study) {
  return h(
    "dl.tiles",
    null,
    bestTile(study),
    baselineTile(study),
    resultsTile(study),
    adviceTile(study),
  );
}

/** With noise, the model's mean is nearer the truth than the result. */
export function valueOf({ summary }, entry, metric) {
  const [told, expected] = [entry?.metrics?.[metric], entry?.predicted?.[metric]?.mean];
  return summary.noisy ? (expected ?? told) : (told ?? expected);
}

function bestTile(study) {
  const { summary, spec, best, entry, isPareto } = study;
  const [{ name }] = summary.objectives;
  const found = best.data?.best.length;
  if (isPareto)
    return tile(
      "best-tile",
      "Pareto front",
      found ? count(found) : NOTHING,
      "results that no other beats",
    );
  const title = `Best ${name}${entry?.task == null ? "" : ` for ${entry.task}`}`;
  if (!entry)
    return tile("best-tile", title, NOTHING, best.data ? "No feasible result yet" : "Loading…");
  const notes = [
    entry.trial != null && `Trial ${entry.trial}`,
    (summary.noisy || !entry.metrics) &&
      entry.predicted &&
      `predicted, ±\u00a0${number(entry.predicted[name].sd, 2)}`,
    spec.tasks?.goal === "average" && "on average",
  ];
  return tile(
    "best-tile",
    title,
    number(valueOf(study, entry, name)),
    notes.filter(Boolean).join(" · "),
  );
}

function baselineTile(study) {
  const [{ name, baseline, direction }] = study.summary.objectives;
  if (!study.spec.baseline || study.isPareto) return null;
  const value = valueOf(study, study.entry, name);
  const note =
    baseline == null ? "The baseline has no result yet" : `which gives ${number(baseline)}`;
  if (baseline == null || value == null)
    return tile("gain-tile", "Against the baseline", NOTHING, note);
  const isBetter = direction === "maximize" ? value > baseline : value < baseline;
  return tile(
    "gain-tile",
    "Against the baseline",
    change(value, baseline),
    note,
    isBetter && "good",
  );
}

function resultsTile({ summary }) {
  const { counts, budget, spent } = summary;
  const figure = [count(counts.complete), budget != null && meter(spent / budget, "Budget spent")];
  return tile("results-tile", "Results", figure, standing(summary) || "None pending");
}

function adviceTile({ insights }) {
  const stopping = insights?.data?.stopping;
  if (!stopping) {
    const note =
      insights && !insights.data
        ? (insights.error?.message ?? "Loading…")
        : "It takes three results";
    return tile("advice-tile", "Advice", NOTHING, note);
  }
  const isSettled = stopping.advice === "stop";
  return tile(
    "advice-tile",
    insights.isStale ? `Advice, as of ${plural(insights.data.results, "result")}` : "Advice",
    isSettled ? "You can stop" : "Keep going",
    stopping.reason,
    isSettled && "good",
  );
}
