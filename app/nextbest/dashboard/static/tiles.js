// The few figures at the top of a study's page.

import { gainIn, valueOf, whyNoBest } from "./best.js";
import { h } from "./dom.js";
import {
  NOTHING,
  brief,
  change,
  count,
  number,
  percent,
  plural,
  rounded,
  standing,
} from "./format.js";
import { explained, isDoubtful, verdictOn } from "./trust.js";
import { meter } from "./widgets.js";

export function tiles(study) {
  const all = {
    best: study.isPareto ? frontTile(study) : bestTile(study),
    gain: study.spec.baseline && !study.isPareto && gainTile(study),
    results: resultsTile(study),
    trust: trustTile(study),
    advice: adviceTile(study),
  };
  const tile = ([id, { title, figure, note, tone }]) =>
    h(
      "div.tile",
      { id: `${id}-tile`, key: id, "data-tone": tone },
      h("dt", { title }, title),
      h("dd.figure", null, figure ?? NOTHING),
      h("dd.note", null, note),
    );
  return h(
    "dl.tiles",
    null,
    Object.entries(all)
      .filter(([, content]) => content)
      .map(tile),
  );
}

function frontTile({ best }) {
  const figure = best.data && count(best.data.best.length);
  return { title: "Pareto front", figure, note: "Results that no other beats" };
}

function bestTile(study) {
  const { summary, spec, best, entry } = study;
  const [{ name }] = summary.objectives;
  const title = `Best ${spec.tasks?.goal === "average" ? "mean " : ""}${brief(name)}`;
  if (!entry) return { title, note: best.data ? whyNoBest(study) : waiting(best) };
  const guess = (summary.noisy || !entry.metrics) && entry.predicted?.[name];
  const notes = [
    entry.task != null && `For ${brief(entry.task)}`,
    guess && `Predicted, ±\u00a0${number(guess.sd, 2)}`,
    entry.trial != null && `Trial\u00a0${entry.trial}`,
  ];
  const figure = guess ? rounded(guess.mean, guess.sd, 2) : number(valueOf(study, entry, name));
  return { title, figure, note: notes.filter(Boolean).join(" · ") };
}

function gainTile(study) {
  const { summary, entry, plan } = study;
  const [objective] = summary.objectives;
  const { name } = objective;
  const title = "Against the baseline";
  if (objective.baseline == null) return { title, note: "The baseline has no result yet" };
  // With noise, the model judges both sides.
  const live = summary.noisy ? plan?.data?.baseline : null;
  const baseline = valueOf(study, live, name) ?? objective.baseline;
  const value = valueOf(study, entry, name);
  const note = `Baseline: ${number(baseline)}`;
  if (value == null) return { title, note };
  const [figure, gain] = [change(value, baseline), gainIn(objective, value, baseline)];
  if (!summary.noisy) return { title, figure, note, tone: gain > 0 && "good" };
  const sd = Math.hypot(entry.predicted?.[name]?.sd, live?.predicted?.[name]?.sd);
  return gain > 2 * sd && !isDoubtful(study, name)
    ? { title, figure, note: "Predicted, and clear of the noise", tone: "good" }
    : { title, figure, note: gain > 0 ? "Predicted, and may be noise" : note };
}

function resultsTile({ summary }) {
  const { results, budget, spent } = summary;
  const figure = [count(results), budget != null && meter(spent / budget, "Budget spent")];
  return { title: "Results", figure, note: standing(summary) || "None pending" };
}

function trustTile({ insights }) {
  const title = "Trust in the model";
  if (!insights?.data?.model) return { title, note: waiting(insights) };
  const { model, objective } = insights.data;
  const [figure, tone] = verdictOn(insights.data);
  const note = `It explains ${percent(explained(model))} of how ${brief(objective, 20)} varies`;
  return { title, figure, note, tone };
}

function adviceTile({ summary, insights }) {
  const stopping = insights?.data?.stopping;
  if (!stopping) return { title: "Advice", note: waiting(insights) };
  const title = insights.isStale
    ? `Advice, as of ${plural(insights.data.results, "result")}`
    : "Advice";
  if (stopping.advice === "stop")
    return { title, figure: "You can stop", note: stopping.reason, tone: "good" };
  const obstacle =
    summary.state === "closed"
      ? " The study is closed."
      : summary.budget != null && summary.spent >= summary.budget && " The budget is spent.";
  return {
    title,
    figure: obstacle ? "Not settled" : "Keep going",
    note: [stopping.reason, obstacle],
  };
}

const waiting = (feed) =>
  feed && !feed.data ? (feed.error?.message ?? "Loading…") : "Needs three results";
