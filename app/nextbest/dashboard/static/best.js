// The best configuration, and the ways to pick one where there are several.

import { save } from "./api.js";
import { h } from "./dom.js";
import { count, estimate, isSame, number, setting } from "./format.js";
import { hovers, plot, title } from "./plot.js";
import { choice } from "./state.js";
import { colour } from "./theme.js";
import { valueOf } from "./tiles.js";
import { action, card, empty, freshness, paged, pagedTable, select, when } from "./widgets.js";

const NONE = "No feasible result yet.";

const pick = (key) => choice("picked")[1](key);

export function bestCard({ summary, spec, best, entry, isPareto }) {
  const file = async () =>
    save(new Blob([JSON.stringify(entry, null, 2)]), `${summary.name}-best.json`);
  const tools = [freshness(best), entry && action("best", "Download JSON", file)];
  const show = () =>
    entry
      ? settings("the best configuration", spec.parameters, entry.parameters, spec.baseline)
      : empty(NONE);
  let heading = spec.follower ? "Leader's best configuration" : "Best configuration";
  if (isPareto) heading = "Chosen configuration";
  if (entry?.task != null) heading += ` for ${entry.task}`;
  return card(
    { id: "best", title: heading, tools, note: entry && provenance(spec, entry) },
    when(best, show),
  );
}

/** Those that differ from the baseline stand out. */
function settings(label, parameters, values, baseline) {
  const cell = ({ name, items }) => {
    const isChanged =
      baseline && Object.hasOwn(baseline, name) && !isSame(baseline[name], values[name]);
    return h(
      "div",
      { class: [isChanged && "changed", items && "whole"].filter(Boolean).join(" ") },
      h("dt", { title: name }, name),
      h(
        "dd",
        null,
        h("b", { title: JSON.stringify(values[name]) }, setting(values[name])),
        isChanged && h("span.faint", null, `live: ${setting(baseline[name])}`),
      ),
    );
  };
  return paged(label, parameters, { size: 24, nameOf: ({ name }) => name }, (some) =>
    h("dl.settings", null, some.map(cell)),
  );
}

function provenance(spec, { trial, metrics, predicted }) {
  const columns = spec.metric_columns;
  if (metrics)
    return `Trial ${trial}: ${columns.map((name) => `${name} ${number(metrics[name])}`).join(", ")}.`;
  const guess = predicted
    ? ` The model predicts ${columns[0]} ${estimate(predicted[columns[0]])}.`
    : "";
  return (
    (spec.tasks?.goal === "average"
      ? "The best on average over the tasks."
      : "It has not been evaluated.") + guess
  );
}

export function followerCard({ spec, best, entry }) {
  const answer = entry?.follower;
  const value = answer?.value == null ? "" : ` Its own objective is then ${number(answer.value)}.`;
  const show = () =>
    answer
      ? settings("the follower's answer", spec.follower.parameters, answer.parameters)
      : empty(entry ? "The best trial was told without one." : NONE);
  const note = answer && `What the follower does at the leader's best configuration.${value}`;
  return card({ id: "follower", title: "Follower's answer", note }, when(best, show));
}

function radio(key, text, isChecked) {
  return h(
    "label.check",
    null,
    h("input", { type: "radio", name: "picked", checked: isChecked, onchange: () => pick(key) }),
    text,
  );
}

export function tasksCard({ summary, best, entry }) {
  const [{ name }] = summary.objectives;
  const columns = [
    { title: "Task", kind: "name", cell: (each) => radio(each.task, each.task, each === entry) },
    { title: "Trial", kind: "number", cell: (each) => each.trial },
    { title: name, kind: "number", cell: (each) => number(each.metrics?.[name]) },
    { title: "Predicted", kind: "number", cell: (each) => estimate(each.predicted?.[name]) },
  ];
  const options = { size: 8, nameOf: (each) => each.task, keyOf: (each) => each.task };
  const show = ({ best: entries }) =>
    entries.length ? pagedTable("tasks", columns, entries, options) : empty(NONE);
  const note = "Pick a task to see its configuration. One without a trial is only predicted.";
  return card(
    { id: "tasks", title: "Best for each task", note, tools: freshness(best) },
    when(best, show),
  );
}

export function frontCards(study) {
  const { summary, best, progress, entry } = study;
  const options = summary.objectives.map(({ name }, place) => [place, name]);
  const [across, setAcross] = choice("front across", 0);
  const [up, setUp] = choice("front up", 1);
  const tools = options.length > 2 && [
    select("Across", options, across, setAcross),
    select("Up", options, up, setUp),
  ];
  const columns = [
    { title: "Trial", cell: (each) => radio(each.trial, each.trial, each === entry) },
    ...summary.objectives.map(({ name }) => ({
      title: name,
      kind: "number",
      cell: (each) => number(valueOf(study, each, name)),
    })),
  ];
  const frame = {
    description: "The Pareto front. The table beside it has the figures.",
    view: `${across} ${up}`,
    onPoint: pick,
  };
  const whenFound = (show) =>
    when(best, (data) => (data.best.length ? show(data.best) : empty(NONE)));
  return [
    card(
      {
        id: "front",
        title: "Pareto front",
        note: "No other result beats these in every objective. Click one to choose it.",
        tools,
      },
      whenFound(() =>
        plot({ ...frame, inputs: [best.data, progress.data, entry] }, () =>
          frontFigure(study, across, up),
        ),
      ),
    ),
    card(
      {
        id: "trade-offs",
        title: "Trade-offs",
        note:
          entry &&
          `The ${count(best.data.best.length)} on the front. Choose one to see its configuration.`,
        tools: freshness(best),
      },
      whenFound((entries) =>
        pagedTable("the front", columns, entries, { size: 8, keyOf: (each) => each.trial }),
      ),
    ),
  ];
}

function frontFigure(study, across, up) {
  const { objectives } = study.summary;
  const scatter = (name, dots, marker) => ({
    name,
    marker,
    mode: "markers",
    x: dots.map((dot) => dot.values[across]),
    y: dots.map((dot) => dot.values[up]),
    ...hovers(
      dots.map((dot) => [
        dot.number ? `Trial ${dot.number}` : name,
        ...objectives.map((each, place) => `${each.name}: ${number(dot.values[place])}`),
      ]),
    ),
  });
  const asDot = (entry) => ({
    number: entry.trial,
    values: objectives.map(({ name }) => valueOf(study, entry, name)),
  });
  const front = study.best.data.best.map(asDot);
  const members = new Set(front.map((dot) => dot.number));
  const beaten =
    study.progress.data?.dots.filter((dot) => dot.feasible && !members.has(dot.number)) ?? [];
  const data = [
    scatter("Other results", beaten, { size: 6, color: colour("muted", 0.35) }),
    { ...scatter("Front", front, { size: 9, color: colour("accent") }), customdata: [...members] },
    {
      ...scatter("Chosen", [asDot(study.entry)], {
        size: 17,
        symbol: "circle-open",
        color: colour("text"),
        line: { width: 2 },
      }),
      hoverinfo: "skip",
    },
  ];
  const baseline = objectives.map((each) => each.baseline);
  if (baseline[0] != null)
    data.push(
      scatter("Baseline", [{ values: baseline }], {
        size: 11,
        symbol: "diamond",
        color: colour("warn"),
      }),
    );
  const axis = ({ name, direction }) => title(`${name} (${direction})`);
  return {
    data,
    layout: { showlegend: true, xaxis: axis(objectives[across]), yaxis: axis(objectives[up]) },
  };
}
