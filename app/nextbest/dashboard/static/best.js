// The best configuration, the best for each task, and the follower's answer.

import { address, save } from "./api.js";
import { h } from "./dom.js";
import { LIGHT, read } from "./feeds.js";
import {
  brief,
  changesFirst,
  count,
  estimate,
  isChanged,
  isSame,
  number,
  setting,
  valueIn,
} from "./format.js";
import { INACTIVE } from "./map-layers.js";
import { lastingChoice } from "./state.js";
import {
  action,
  alert,
  badge,
  card,
  clamped,
  empty,
  freshness,
  paged,
  pagedTable,
  select,
  when,
} from "./widgets.js";

// A longer value gets smaller type, and then a row to itself. A number cannot wrap.
const MAX_CHARACTERS = { large: 8, number: 12, text: 24 };
const MAX_NAMED_TASKS = 12;

export function readBest({ summary, api, wait, workerRest }) {
  const { noisy, tasks, results, results_version: version } = summary;
  const needsWorker = ({ data }) =>
    results > 0 && (noisy || tasks > 0 || data?.best.some((entry) => entry.predicted));
  const best = read("best", address(`${api}/best`, { wait }), version, {
    rest: (feed) => (needsWorker(feed) ? workerRest : LIGHT),
    selection: null,
    basis: { results, version },
  });
  // Otherwise it catches up in a moment, and saying so would only flicker.
  return { ...best, isStale: best.isStale && (needsWorker(best) || Boolean(best.error)) };
}

const taskChoice = ({ isPareto }) => lastingChoice(isPareto ? "task" : "chosen");

/**
 * What the page shows of `best`: the `entries` of one task, or all; the `entry` among them; and if
 * that is not the chosen one, why: `lapse`.
 */
export function chosenEntry(study) {
  const all = study.best.data?.best ?? [];
  const [wanted] = taskChoice(study);
  const task = (all.find((each) => each.task === wanted) ?? all[0])?.task;
  const entries = all.filter((each) => each.task === task);
  return { entries, ...(study.isPareto ? chosenOnFront(study, entries) : { entry: entries[0] }) };
}

/** Where each task has a best of its own, a choice among those that have one so far. */
export function taskChooser(study, label) {
  const { best, entry } = study;
  if (entry?.task == null || study.spec.tasks.target) return null;
  const options = [...new Set(best.data.best.map(({ task }) => task))].map((task) => [task, task]);
  return select(label, options, entry.task, (task) => {
    if (study.isPareto) pick("");
    taskChoice(study)[1](task);
  });
}

/** Of a point on the front: a trial of it, or else its place. */
export const keyOf = (entry, entries) => trialsOf(entry)[0] ?? `row ${entries.indexOf(entry) + 1}`;

function chosenOnFront({ summary, api }, entries) {
  const [picked] = lastingChoice("chosen");
  const entry = entries.find((each) => String(keyOf(each, entries)) === picked);
  if (entry || !/^\d+$/.test(picked) || !entries.length) return { entry: entry ?? entries[0] };
  const { data: trial, error } = read(
    "chosen",
    `${api}/trials/${picked}`,
    summary.results_version,
    {
      isExact: true,
    },
  );
  // Another run of the same configuration may have come to stand for it.
  const replicate = entries.find((each) => isSame(each.parameters, trial?.parameters));
  if (replicate) return { entry: replicate };
  let reason = "is beaten by another result, or breaks a constraint";
  if (trial && !trial.metrics) reason = "has no result";
  if (trial?.excluded) reason = "has been excluded";
  if (error?.status === 404) reason = "does not exist";
  const [first] = trialsOf(entries[0]);
  const shown = first == null ? "The first of the front" : `Trial ${first}`;
  const lapse = `Trial ${picked}, which you chose, ${reason}. ${shown} is shown.`;
  return { entry: entries[0], lapse: (trial || error) && lapse };
}

/** The trials that an entry rests on. The best on average has one for each task. */
export const trialsOf = ({ trial, trials }) =>
  trials ? Object.values(trials) : [trial].filter((each) => each != null);

/** With noise, the model's mean is nearer the truth than the result. */
export function valueOf({ summary }, entry, metric) {
  const [told, expected] = [entry?.metrics?.[metric], entry?.predicted?.[metric]?.mean];
  return summary.noisy ? (expected ?? told) : (told ?? expected);
}

export const gainIn = ({ direction }, value, before) =>
  direction === "maximize" ? value - before : before - value;

export function whyNoBest({ summary, spec }) {
  const isRelative = spec.constraints.some((rule) => rule.relative);
  if (isRelative && spec.tasks) return "None is known to keep the constraints yet";
  if (isRelative && summary.objectives[0].baseline == null)
    return "The constraints need the baseline's result";
  return "No result keeps the constraints yet";
}

export const whenFound = (study, show) =>
  when(study.best, ({ best, message }) =>
    best.length ? show(best) : empty(message ?? `${whyNoBest(study)}.`),
  );

/** Of several entries, the page shows the one with this task, or else this trial number. */
export const pick = (key) => lastingChoice("chosen")[1](String(key));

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
    whenFound(study, () => [
      best.data.message && alert(best.data.message),
      settings("the best configuration", spec.parameters, entry.parameters, spec.baseline),
    ]),
  );
}

export const liveText = (baseline, name) =>
  valueIn(baseline, name) === undefined ? INACTIVE : setting(baseline[name]);

/** Those that differ from the baseline come first, and stand out. */
function settings(label, parameters, values, baseline) {
  const cell = (name) => {
    const changed = isChanged(name, values, baseline);
    const [value, live] = [setting(values[name]), changed ? liveText(baseline, name) : ""];
    const isNumber = typeof values[name] === "number";
    const isLong =
      Math.max(value.length, live.length) > MAX_CHARACTERS[isNumber ? "number" : "text"];
    const look = [value.length > MAX_CHARACTERS.large && "small", isNumber && "unbroken"];
    return h(
      "div",
      { class: [changed && "changed", isLong && "whole"] },
      h("dt", null, clamped(name)),
      h(
        "dd",
        null,
        h("b", { class: look, title: JSON.stringify(values[name]) }, value),
        changed && h("span.faint", null, `live: ${live}`),
      ),
    );
  };
  const names = changesFirst(parameters, values, baseline);
  return paged(label, names, { size: 24, nameOf: (name) => name }, (some) =>
    h("dl.settings", null, some.map(cell)),
  );
}

function provenance({ summary, spec, isPareto, entry: { trial, trials, metrics, predicted } }) {
  const list = (values, format) =>
    spec.metric_columns.map((name) => `${brief(name)} ${format(values[name])}`).join(", ");
  const told = metrics && list(metrics, number);
  const prediction =
    predicted && (summary.noisy || !metrics) && `The model predicts ${list(predicted, estimate)}.`;
  if (spec.tasks?.goal !== "average")
    return [told ? `Trial ${trial}: ${told}.` : "No trial has run it.", prediction];
  const runs = Object.entries(trials ?? {}).map(([task, each]) => `${brief(task)} (trial ${each})`);
  const more = runs.length - MAX_NAMED_TASKS;
  const named = `${runs.slice(0, MAX_NAMED_TASKS).join(", ")}${more > 0 ? ` and ${count(more)} more` : ""}`;
  const share = told ? "every task" : `${count(runs.length)} of ${count(summary.tasks)} tasks`;
  return [
    `${isPareto ? "On the front" : "The best"} by the weighted mean over the tasks${told ? `: ${told}` : ""}.`,
    runs.length ? `It has run on ${share}: ${named}.` : "No trial has run it.",
    prediction,
  ];
}

function whyNoAnswer({ trial, trials }) {
  if (trials) return "Each task has its own. Open the trials of the best configuration to see them.";
  return trial == null ? "No trial has run it." : "The best trial was told without one.";
}

export function followerCard(study) {
  const answer = study.entry?.follower;
  const show = () =>
    answer
      ? settings("the follower's answer", study.spec.follower.parameters, answer.parameters)
      : empty(whyNoAnswer(study.entry));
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
