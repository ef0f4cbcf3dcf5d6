// The Pareto front, and the choice of one of its points.

import { pick, picker, valueOf, whenFound } from "./best.js";
import { h } from "./dom.js";
import { brief, count, number } from "./format.js";
import { hovers, plot, title } from "./plot.js";
import { choice } from "./state.js";
import { colour } from "./theme.js";
import { alert, card, freshness, pagedTable, select } from "./widgets.js";

export function frontCard(study) {
  const { summary, best, progress, entry } = study;
  const options = summary.objectives.map(({ name }, place) => [place, name]);
  const [across, setAcross] = choice("front across", 0);
  const [up, setUp] = choice("front up", 1);
  const isProjected = options.length > 2;
  const tools = isProjected && [
    select("Vertical axis", options, up, setUp),
    h("span.note", null, "against"),
    select("Horizontal axis", options, across, setAcross),
  ];
  const note = [
    "No other result beats these in every objective. Click one to choose it.",
    isProjected && "One that looks beaten here wins in an objective that is not shown.",
  ];
  const frame = {
    description: "The Pareto front. The table of trade-offs has the figures.",
    inputs: [best.data, progress.data, entry],
    view: `${across} ${up}`,
    // Of points that lie on each other, each click takes the next.
    onPoints: (trials) => pick(trials[(trials.indexOf(entry.trial) + 1) % trials.length]),
  };
  return card(
    { id: "front", title: "Pareto front", note, tools },
    whenFound(study, () => plot(frame, () => figure(study, across, up))),
    study.lapse && alert(study.lapse),
  );
}

export function tradeOffsCard(study) {
  const { summary, best, entry } = study;
  const columns = [
    { title: "Trial", cell: (each) => picker(each.trial, each === entry) },
    ...summary.objectives.map(({ name }) => ({
      title: name,
      kind: "number",
      cell: (each) => number(valueOf(study, each, name)),
    })),
  ];
  const note = entry && [
    `The ${count(best.data.best.length)} on the front${summary.noisy ? ", as the model predicts them" : ""}.`,
    "Choose one to see its configuration.",
  ];
  return card(
    { id: "trade-offs", title: "Trade-offs", note, tools: freshness(best) },
    whenFound(study, (entries) =>
      pagedTable("the front", columns, entries, { size: 10, keyOf: (each) => each.trial }),
    ),
  );
}

function figure(study, across, up) {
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
  const asDot = (entry) => ({
    number: entry.trial,
    values: objectives.map(({ name }) => valueOf(study, entry, name)),
  });
  const front = study.best.data.best.map(asDot);
  const members = new Set(front.map((dot) => dot.number));
  const beaten =
    study.progress.data?.dots.filter((dot) => !dot.breaks_constraint && !members.has(dot.number)) ??
    [];
  const ring = { size: 17, symbol: "circle-open", color: colour("text"), line: { width: 2 } };
  const baseline = objectives.map((each) => each.baseline);
  const diamond = { size: 11, symbol: "diamond", color: colour("warn") };
  const data = [
    scatter("Other results", beaten, { size: 6, color: colour("muted", 0.4) }),
    { ...scatter("Front", front, { size: 9, color: colour("accent") }), customdata: [...members] },
    { ...scatter("Chosen", [asDot(study.entry)], ring), hoverinfo: "skip" },
    scatter("Baseline", baseline[0] == null ? [] : [{ values: baseline }], diamond),
  ];
  const axis = ({ name, direction }) => title(`${brief(name, 28)} (${direction})`);
  return {
    data,
    layout: { showlegend: true, xaxis: axis(objectives[across]), yaxis: axis(objectives[up]) },
  };
}
