// What the model has learnt, and how far to trust it.

import { effectsCard } from "./effects.js";
import { estimate, number, percent } from "./format.js";
import { hovers, plot, title } from "./plot.js";
import { predictionCard } from "./prediction.js";
import { surfaceCard } from "./surface.js";
import { colour } from "./theme.js";
import { badge, card, empty, meter, pagedTable, slimStack, stack } from "./widgets.js";

// Shares of the variance below this are numerical dust.
const NEGLIGIBLE = 5e-5;

export function insightCards(study) {
  const { data } = study.insights;
  const parameters = new Map(study.spec.parameters.map((each) => [each.name, each]));
  const beside = [
    data?.interactions.length > 0 && interactionsCard(study, data),
    data?.model && predictionCard(study),
  ];
  return [
    data?.surface && surfaceCard(study, data, parameters),
    // A lone parameter's effect is the posterior, and its importance is always the whole.
    (data?.effects.length !== 1 || study.spec.metric_columns.length > 1) &&
      effectsCard(study, parameters),
    data?.model && modelCard(data),
    data?.model && (parameters.size > 4 ? beside : (beside[0] ? stack : slimStack)(beside)),
  ];
}

function modelCard({ model, objective }) {
  const { leave_one_out: checks, r_squared: fit, coverage } = model;
  const note = [
    "Each result, against what the model predicts without it. Near the diagonal is good.",
    coverage != null &&
      `${percent(coverage)} of the results lie within two standard deviations; about 95% should.`,
  ];
  const [verdict, tone] =
    fit >= 0.7 ? ["good fit", "good"] : fit >= 0.3 ? ["rough fit", "warn"] : ["poor fit", "bad"];
  const figure = () => {
    const [results, means] = [checks.map((each) => each.result), checks.map((each) => each.mean)];
    const ends = [Math.min(...results, ...means), Math.max(...results, ...means)];
    const bars = {
      array: checks.map((each) => 2 * each.sd),
      color: colour("accent", 0.22),
      thickness: 1.5,
      width: 0,
      visible: checks.length <= 150,
    };
    const details = hovers(
      checks.map((each) => [
        `Trial ${each.trial}`,
        `Result ${number(each.result)}`,
        `Predicted ${estimate(each)}`,
      ]),
    );
    const data = [
      {
        x: ends,
        y: ends,
        mode: "lines",
        line: { color: colour("muted"), dash: "dash", width: 1 },
        hoverinfo: "skip",
      },
      {
        x: results,
        y: means,
        mode: "markers",
        marker: { color: colour("accent", 0.7), size: checks.length > 150 ? 4 : 7 },
        error_y: bars,
        ...details,
      },
    ];
    return { data, layout: { xaxis: title(`Result (${objective})`), yaxis: title("Predicted") } };
  };
  return card(
    {
      id: "model",
      title: "How far to trust the model",
      note: note.filter(Boolean).join(" "),
      tools: fit != null && badge(`R² ${fit.toFixed(2)}: ${verdict}`, tone),
    },
    plot(
      {
        description: "Leave-one-out predictions against results",
        inputs: [model],
        view: objective,
      },
      figure,
    ),
  );
}

function interactionsCard({ spec }, insights) {
  const interactions = insights.interactions.filter(
    (each) => each.strength >= NEGLIGIBLE || each.graph_weight != null,
  );
  const bar = (field, name, format, least = 0) => {
    const most = Math.max(least, ...interactions.map((each) => Math.abs(each[field] ?? 0)));
    return (each) =>
      each[field] != null ? [format(each[field]), meter(Math.abs(each[field]) / most, name)] : null;
  };
  const claimed = bar("graph_weight", "Weight in the graph", (weight) => number(weight, 2));
  const columns = [
    { title: "Pair", kind: "name", cell: ({ source, target }) => `${source} × ${target}` },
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
  ].filter(Boolean);
  const note =
    "Pairs in which the effect of one parameter depends on the other, and their share of the variance.";
  return card(
    { id: "interactions", title: "Strongest interactions", note },
    interactions.length
      ? pagedTable("interactions", columns, interactions, { size: 10 })
      : empty("The model finds none: the effects add up."),
  );
}
