// The few figures at the top of a study's page.

import { gainIn, trialsOf, valueOf, whyNoBest } from "./best.js";
import { h } from "./dom.js";
import {
  NOTHING,
  brief,
  change,
  changeLimit,
  count,
  hasCosts,
  number,
  plural,
  rounded,
  standing,
} from "./format.js";
import { beforeAndAfter } from "./plan.js";
import { uncheckedStages } from "./stages.js";
import { meter } from "./widgets.js";

const VERDICTS = { high: ["High", "good"], medium: ["Medium", "warn"], low: ["Low", "bad"] };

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

const joined = (...notes) => notes.filter(Boolean).join(" · ");

const asOf = ({ isStale, basis, data }) =>
  isStale && `As of ${plural((basis ?? data).results, "result")}`;

const forTask = (entry) => entry?.task != null && `For ${brief(entry.task)}`;

function frontTile({ best, entry, entries }) {
  const note = joined(forTask(entry), "Results that no other beats", asOf(best));
  return { title: "Pareto front", figure: best.data && count(entries.length), note };
}

function bestTile(study) {
  const { summary, spec, best, entry } = study;
  const [{ name }] = summary.objectives;
  const title = `Best ${spec.tasks?.goal === "average" ? "mean " : ""}${brief(name)}`;
  if (!entry) return { title, note: best.data ? whyNoBest(study) : waiting(best) };
  const guess = (summary.noisy || !entry.metrics) && entry.predicted?.[name];
  const trials = trialsOf(entry);
  const note = joined(
    forTask(entry),
    guess && `Predicted, ±\u00a0${number(guess.sd, 2)}`,
    trials.length > 1 ? plural(trials.length, "trial") : trials.length && `Trial\u00a0${trials[0]}`,
    best.data.message && "See the warning below",
    asOf(best),
  );
  const figure = guess ? rounded(guess.mean, guess.sd, 2) : number(valueOf(study, entry, name));
  return { title, figure, note, tone: best.data.message && "warn" };
}

/** The plan's own figure and verdict, so that the two cannot differ. */
function gainTile(study) {
  const { summary, best, plan } = study;
  const [objective] = summary.objectives;
  const title = "Against the baseline";
  if (!plan) return { title, note: best.data ? "There is no plan yet" : waiting(best) };
  if (!plan.data) return { title, note: waiting(plan) };
  const { changes, message, simulated } = plan.data;
  const sides = changes.length > 0 && beforeAndAfter(plan.data, objective.name, summary.noisy);
  if (sides && plan.isOutrun)
    return { title, note: `${change(sides.after, sides.before)} before the latest best` };
  const isUnchecked = uncheckedStages(plan.data).length > 0;
  const note = joined(
    forTask(study.entry),
    plan.limit != null &&
      changeLimit(plan.limit, hasCosts(study.spec)).replace(/^./, (first) => first.toUpperCase()),
    isUnchecked && "Not every stage is simulated",
    sides && (sides.isPredicted ? "Predicted" : `Baseline: ${sides.texts[0]}`),
    message && "See the plan's warning",
    asOf(plan),
  );
  if (!sides) return { title, figure: changes.length || message ? null : "No gain", note };
  const isSure = simulated && !isUnchecked && gainIn(objective, sides.after, sides.before) > 0;
  const tone = message ? "warn" : isSure && "good";
  return { title, figure: change(sides.after, sides.before), note, tone };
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
  const [figure, tone] = VERDICTS[model.trust];
  const note = joined(`In its predictions of ${brief(objective, 20)}`, asOf(insights));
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
    (summary.state === "closed" && " The study is closed.") ||
    (summary.spent >= (summary.budget ?? Infinity) && " The budget is spent.") ||
    (summary.finished && " No configuration is left to try.");
  return {
    title,
    figure: obstacle ? "Not settled" : "Keep going",
    note: [stopping.reason, obstacle],
  };
}

const waiting = (feed) =>
  feed && !feed.data ? (feed.error?.message ?? "Loading…") : "Needs three results";
