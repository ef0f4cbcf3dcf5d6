// What the model has learnt: effects, interactions, and how far to trust it.

import { curveFigure, mapFigure, profileFigure } from "./curves.js";
import { h } from "./dom.js";
import { estimate, number, percent, plural } from "./format.js";
import { hovers, plot, title } from "./plot.js";
import { predictionCard } from "./prediction.js";
import { choice } from "./state.js";
import { colour } from "./theme.js";
import {
  badge,
  card,
  empty,
  freshness,
  meter,
  paged,
  pagedTable,
  select,
  stack,
  when,
} from "./widgets.js";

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
    parameters.size > 4 ? beside : data?.model && stack(beside),
  ];
}

function marksOf({ spec, entry }, name) {
  return [
    [spec.baseline?.[name], "muted"],
    [entry?.parameters[name], "good"],
  ];
}

const markKey = ({ spec }) =>
  `The green line is the best configuration's value${spec.baseline ? ", and the dotted one the live value" : ""}.`;

function effectsCard(study, parameters) {
  const { insights, spec } = study;
  const [metric, setMetric] = choice("insight metric", spec.metric_columns[0]);
  const metrics = spec.metric_columns.map((name) => [name, name]);
  const tools = [
    freshness(insights),
    metrics.length > 1 && select("Metric", metrics, metric, setMetric),
  ];
  const { objective, results, effects = [] } = insights.data ?? {};
  const note =
    effects.some(({ values }) => values.length) &&
    `How each parameter moves ${objective} from its average, within two standard deviations, from ${plural(results, "result")}. The most important come first. ${markKey(study)}`;
  const tile = (effect, range) =>
    h(
      "figure",
      { key: effect.parameter },
      h(
        "figcaption",
        null,
        h("span.strong", { title: effect.parameter }, effect.parameter),
        meter(effect.importance / effects[0].importance, "Importance"),
        percent(effect.importance, effect.importance < 0.1 ? 1 : 0),
      ),
      effect.values.length === 0 && h("small", null, "An order has no curve."),
      effect.values.length > 0 &&
        plot(
          {
            description: `The effect of ${effect.parameter}`,
            inputs: [effect, study.entry, ...range],
            size: "small",
          },
          () => {
            const { data, layout } = curveFigure(
              parameters.get(effect.parameter),
              effect,
              marksOf(study, effect.parameter),
            );
            return { data, layout: { ...layout, dragmode: false, yaxis: { range, nticks: 5 } } };
          },
        ),
    );
  const grid = (some) => {
    const range = sharedRange(some);
    return h(
      "div.effects",
      null,
      some.map((effect) => tile(effect, range)),
    );
  };
  const show = () =>
    effects.length
      ? paged(
          "effects",
          effects,
          { size: effects.length > 12 ? 8 : 12, nameOf: (each) => each.parameter },
          grid,
        )
      : empty("The model needs three results that count.");
  return card(
    { id: "effects", title: "Which parameters matter", tools, note, wide: true },
    when(insights, show),
  );
}

/** One scale for all on the page, so that a weak effect looks weak. */
function sharedRange(effects) {
  const ends = effects.flatMap(({ mean, sd }) =>
    mean.flatMap((each, place) => [each - 2 * sd[place], each + 2 * sd[place]]),
  );
  const [low, high] = [Math.min(...ends), Math.max(...ends)];
  const margin = 0.05 * (high - low) || 1;
  return [low - margin, high + margin];
}

function surfaceCard(study, { surface, objective }, parameters) {
  const shown = surface.parameters.map((name) => parameters.get(name));
  const inputs = [surface, study.entry, study.progress.data];
  const place = study.summary.objectives.findIndex(({ name }) => name === objective);
  const dots =
    study.progress.data?.dots.filter((dot) =>
      surface.parameters.every((name) => Object.hasOwn(dot.parameters, name)),
    ) ?? [];
  const results = dots.map((dot) => ({
    number: dot.number,
    at: surface.parameters.map((name) => dot.parameters[name]),
    value: dot.values[place],
  }));
  const heading = { id: "surface", title: "Posterior and acquisition", wide: true };
  const hint = "The search tries next where the acquisition function is high.";
  if (shown.length === 1) {
    const figure = () =>
      profileFigure(
        shown[0],
        surface,
        objective,
        marksOf(study, surface.parameters[0]),
        study.spec.tasks ? [] : results,
      );
    const note = `The predicted ${objective}, within two standard deviations, and the results. ${markKey(study)} ${hint}`;
    return card(
      { ...heading, note },
      plot({ description: heading.title, inputs, size: "tall" }, figure),
    );
  }
  const best = study.entry && surface.parameters.map((name) => study.entry.parameters[name]);
  const isReversed = study.summary.objectives[place]?.direction === "minimize";
  const maps = [
    [`Predicted ${objective}`, surface.mean, { isReversed }],
    ["Uncertainty (standard deviation)", surface.sd, { tint: "accent" }],
    ["Acquisition", surface.acquisition, { tint: "warn" }],
  ];
  const map = ([description, flat, look]) =>
    h(
      "figure",
      null,
      h("figcaption.strong", null, description),
      plot({ description, inputs }, () =>
        mapFigure(shown, surface, flat, { ...look, best, results }),
      ),
    );
  return card(
    { ...heading, note: `The dots are results, and the star is the best. ${hint}` },
    h("div.maps", null, maps.map(map)),
  );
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
