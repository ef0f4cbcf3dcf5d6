// The best configuration, the best for each task, and the follower's answer.

import { save } from "./api.js";
import { h } from "./dom.js";
import { brief, estimate, isSame, number, setting } from "./format.js";
import { choice } from "./state.js";
import {
  action,
  badge,
  card,
  clamped,
  empty,
  freshness,
  paged,
  pagedTable,
  when,
} from "./widgets.js";

// A longer value gets a row to itself.
const MAX_SHORT_VALUE = 24;

/** With noise, the model's mean is nearer the truth than the result. */
export function valueOf({ summary }, entry, metric) {
  const [told, expected] = [entry?.metrics?.[metric], entry?.predicted?.[metric]?.mean];
  return summary.noisy ? (expected ?? told) : (told ?? expected);
}

export const gainIn = ({ direction }, value, before) =>
  direction === "maximize" ? value - before : before - value;

export function whyNoBest({ summary, spec }) {
  if (spec.constraints.some((rule) => rule.relative) && summary.objectives[0].baseline == null)
    return "The constraints need the baseline's result";
  return "No result keeps the constraints yet";
}

export const whenFound = (study, show) =>
  when(study.best, ({ best }) => (best.length ? show(best) : empty(whyNoBest(study), ".")));

/** Of several entries, the page shows the one with this task, or else this trial number. */
export const pick = (key) => choice("picked")[1](key);

export const picker = (key, checked) =>
  h(
    "label.check",
    null,
    h("input", { type: "radio", name: "picked", checked, onchange: () => pick(key) }),
    clamped(String(key)),
  );

export function bestCard(study, wide) {
  const { summary, spec, best, entry, isPareto } = study;
  const file = async () =>
    save(new Blob([JSON.stringify(entry, null, 2)]), `${summary.name}-best.json`);
  const tools = [
    freshness(best),
    entry && !entry.metrics && badge("Predicted only", "warn"),
    entry && action("best", "Download JSON", file),
  ];
  let title = spec.follower ? "Leader's best configuration" : "Best configuration";
  if (isPareto) title = "Chosen configuration";
  if (entry?.task != null) title += ` for ${brief(entry.task)}`;
  return card(
    { id: "best", title, tools, note: entry && provenance(study), wide },
    whenFound(study, () =>
      settings("the best configuration", spec.parameters, entry.parameters, spec.baseline),
    ),
  );
}

/** Those that differ from the baseline stand out. */
function settings(label, parameters, values, baseline) {
  const cell = ({ name }) => {
    const isChanged = baseline && !isSame(baseline[name], values[name]);
    const [value, live] = [setting(values[name]), isChanged ? setting(baseline[name]) : ""];
    const isLong = Math.max(value.length, live.length) > MAX_SHORT_VALUE;
    return h(
      "div",
      { class: [isChanged && "changed", isLong && "whole"] },
      h("dt", null, clamped(name)),
      h(
        "dd",
        null,
        h("b", { title: JSON.stringify(values[name]) }, value),
        isChanged && h("span.faint", null, `live: ${live}`),
      ),
    );
  };
  return paged(label, parameters, { size: 24, nameOf: ({ name }) => name }, (some) =>
    h("dl.settings", null, some.map(cell)),
  );
}

function provenance({ summary, spec, entry: { trial, metrics, predicted } }) {
  const list = (values, format) =>
    spec.metric_columns.map((name) => `${brief(name)} ${format(values[name])}`).join(", ");
  const unevaluated =
    spec.tasks?.goal === "average"
      ? "The best by the weighted mean over the tasks."
      : "No trial has run it.";
  return [
    metrics ? `Trial ${trial}: ${list(metrics, number)}.` : unevaluated,
    predicted && (summary.noisy || !metrics) && `The model predicts ${list(predicted, estimate)}.`,
  ];
}

export function followerCard(study) {
  const answer = study.entry?.follower;
  const show = () =>
    answer
      ? settings("the follower's answer", study.spec.follower.parameters, answer.parameters)
      : empty("The best trial was told without one.");
  const note = answer && [
    "What the follower does at the leader's best configuration.",
    answer.value != null && `Its own objective is then ${number(answer.value)}.`,
  ];
  return card({ id: "follower", title: "Follower's answer", note }, whenFound(study, show));
}

export function tasksCard(study) {
  const { summary, best, entry } = study;
  const [{ name }] = summary.objectives;
  const columns = [
    { title: "Task", kind: "name", cell: (each) => picker(each.task, each === entry) },
    { title: "Predicted", kind: "number", cell: (each) => estimate(each.predicted?.[name]) },
    {
      title: "Result",
      kind: "number",
      cell: (each) => (each.metrics ? number(each.metrics[name]) : badge("not run")),
    },
    { title: "Trial", kind: "number", cell: (each) => each.trial },
  ];
  const options = { size: 8, nameOf: (each) => each.task, keyOf: (each) => each.task };
  const note = `The best ${brief(name)} of each. Choose a task to see its configuration.`;
  return card(
    { id: "tasks", title: "Best for each task", note, tools: freshness(best) },
    whenFound(study, (entries) => pagedTable("tasks", columns, entries, options)),
  );
}
