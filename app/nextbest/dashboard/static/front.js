// The Pareto front, and the choice of one of its points.

import { keyOf, pick, picker, taskChooser, trialsOf, valueOf, whenFound } from "./best.js";
import { h } from "./dom.js";
import { brief, count, number } from "./format.js";
import { hovers, plot, title } from "./plot.js";
import { choice } from "./state.js";
import { colour } from "./theme.js";
import { alert, badge, card, freshness, pagedTable, select } from "./widgets.js";

export function frontCard(study) {
  const { summary, spec, best, progress, entry, entries } = study;
  const options = summary.objectives.map(({ name }, place) => [place, name]);
  const [across, setAcross] = choice("front across", 0);
  const [up, setUp] = choice("front up", 1);
  const isProjected = options.length > 2;
  const tools = [
    taskChooser(study, "Task of the front"),
    isProjected && [
      select("Vertical axis", options, up, setUp),
      h("span.note", null, "against"),
      select("Horizontal axis", options, across, setAcross),
    ],
  ];
  const note = [
    "No other result beats these in every objective. Click one to choose it.",
    spec.tasks?.goal === "average" && "These are weighted means over the tasks.",
    isProjected && "One that looks beaten here wins in an objective that is not shown.",
  ];
  const frame = {
    description: "The Pareto front. The table of trade-offs has the figures.",
    inputs: [best.data, progress.data, entry, ...liveValues(study)],
    view: `${across} ${up}`,
    // Of points that lie on each other, each click takes the next.
    onPoints: (keys) => pick(keys[(keys.indexOf(keyOf(entry, entries)) + 1) % keys.length]),
  };
  return card(
    { id: "front", title: "Pareto front", note, tools },
    whenFound(study, () => plot(frame, () => figure(study, across, up))),
    study.lapse && alert(study.lapse),
  );
}

export function tradeOffsCard(study) {
  const { summary, best, entry, entries } = study;
  const key = (each) => keyOf(each, entries);
  const columns = [
    { title: "Trial", cell: (each) => picker(key(each), each === entry) },
    ...summary.objectives.map(({ name }) => ({
      title: name,
      kind: "number",
      cell: (each) => number(valueOf(study, each, name)),
    })),
    entries.some((each) => !each.metrics) && {
      title: "Source",
      cell: (each) => (each.metrics ? "" : badge("predicted", "warn")),
    },
  ];
  const note = entry && [
    `The ${count(entries.length)} on the front${summary.noisy ? ", as the model predicts them" : ""}.`,
    "Choose one to see its configuration.",
  ];
  return card(
    { id: "trade-offs", title: "Trade-offs", note, tools: freshness(best) },
    whenFound(study, () => pagedTable("the front", columns, entries, { size: 10, keyOf: key })),
  );
}

/** With tasks, only the plan has the baseline's result on the task that is shown. */
const liveValues = ({ summary, plan }) =>
  summary.objectives.map(({ name, baseline }) =>
    summary.tasks ? plan?.data?.baseline.metrics?.[name] : baseline,
  );

function figure(study, across, up) {
  const { spec, entry, entries } = study;
  const { objectives } = study.summary;
  const scatter = (name, dots, marker) => ({
    name,
    marker,
    mode: "markers",
    x: dots.map((dot) => dot.values[across]),
    y: dots.map((dot) => dot.values[up]),
    ...hovers(dots, (dot) => [
      dot.number ? `Trial ${dot.number}` : name,
      ...objectives.map((each, place) => `${brief(each.name)}: ${number(dot.values[place])}`),
    ]),
  });
  const asDot = (each) => ({
    number: each.trial,
    values: objectives.map(({ name }) => valueOf(study, each, name)),
  });
  const [front, members] = [entries.map(asDot), new Set(entries.flatMap(trialsOf))];
  // A result on one task does not compare with those on another, or with a mean.
  const compares = (dot) => !spec.tasks || spec.tasks.items[dot.task].name === entry.task;
  const beaten = (study.progress.data?.dots ?? []).filter(
    (dot) => compares(dot) && dot.kind === "result" && !members.has(dot.number),
  );
  const customdata = entries.map((each) => keyOf(each, entries));
  const ring = { size: 17, symbol: "circle-open", color: colour("text"), line: { width: 2 } };
  const baseline = liveValues(study);
  const diamond = { size: 11, symbol: "diamond", color: colour("warn") };
  const data = [
    scatter("Other results", beaten, { size: 6, color: colour("muted", 0.4) }),
    { ...scatter("Front", front, { size: 9, color: colour("accent") }), customdata },
    { ...scatter("Chosen", [asDot(entry)], ring), hoverinfo: "skip" },
    scatter("Baseline", baseline[0] == null ? [] : [{ values: baseline }], diamond),
  ];
  const axis = ({ name, direction }) => title(`${brief(name, 28)} (${direction})`);
  return {
    data,
    layout: { showlegend: true, xaxis: axis(objectives[across]), yaxis: axis(objectives[up]) },
  };
}
