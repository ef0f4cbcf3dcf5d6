// The posterior and the acquisition function, for a study of one or two parameters.

import { bestName, curveFigure, markKey, marksOf, scaleOf } from "./curves.js";
import { h } from "./dom.js";
import { brief, number, setting, valueIn } from "./format.js";
import { hovers, plot, title } from "./plot.js";
import { colour } from "./theme.js";
import { card } from "./widgets.js";

export function surfaceCard(study) {
  const { surface, objective } = study.insights.data;
  const shown = surface.parameters.map(study.parameterNamed);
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
    // A result in one task, or of another metric, is not on this curve's scale.
    const onCurve = study.spec.tasks || place < 0 ? [] : results;
    const figure = () =>
      profileFigure(shown[0], surface, objective, marksOf(study, surface.parameters[0]), onCurve);
    const note = [
      `The predicted ${brief(objective)}, within two standard deviations.`,
      onCurve.length > 0 && "The dots are results.",
      markKey(study),
      hint,
    ];
    return card(
      { ...heading, note },
      plot({ description: heading.title, inputs, view: objective, size: "tall" }, figure),
    );
  }
  const chosen = surface.parameters.map((name) => valueIn(study.entry?.parameters, name));
  const best = !chosen.includes(undefined) ? chosen : null;
  const child = shown.find(({ when }) => when);
  const isReversed = study.summary.objectives[place]?.direction === "minimize";
  const maps = [
    [
      `Predicted ${brief(objective, 24)}${place < 0 ? "" : " (yellow is better)"}`,
      surface.mean,
      { isReversed },
    ],
    ["Uncertainty (standard deviation)", surface.sd, { tint: "accent" }],
    ["Acquisition", surface.acquisition, { tint: "warn", isSeeThrough: true }],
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
    {
      ...heading,
      note: [
        "The dots are results.",
        best && `The star is ${bestName(study)}.`,
        child &&
          `Where ${brief(child.name)} is inactive, its values are one configuration, which has no mark.`,
        hint,
      ],
    },
    h("div.maps", null, maps.map(map)),
  );
}

const aboutEach = (results) =>
  hovers(results, (each) => [`Trial ${each.number}`, each.value != null && number(each.value)]);

/** The posterior above the acquisition function, for a study of one parameter. */
function profileFigure(parameter, surface, objective, marks, results) {
  const [values] = surface.values;
  const tried = results.map(({ at }) => at[0]);
  const { data, layout, scale } = curveFigure(parameter, { ...surface, values }, marks, tried);
  Object.assign(layout.xaxis, title(surface.parameters[0]));
  const { places, placeOf, isOrdered } = scale;
  const told = { x: tried.map(placeOf), y: results.map(({ value }) => value) };
  data.push({
    ...told,
    mode: "markers",
    marker: { color: colour("text"), size: 7 },
    ...aboutEach(results),
  });
  const look = isOrdered
    ? {
        mode: "lines",
        fill: "tozeroy",
        fillcolor: colour("warn", 0.18),
        line: { color: colour("warn"), width: 2 },
      }
    : { type: "bar", marker: { color: colour("warn") } };
  const details = hovers(values, (value, place) => [
    setting(value),
    number(surface.acquisition[place], 3),
  ]);
  data.push({ x: places, y: surface.acquisition, yaxis: "y2", ...look, ...details });
  layout.xaxis.anchor = "y2";
  return {
    data,
    layout: {
      ...layout,
      yaxis: { ...title(objective), domain: [0.34, 1] },
      yaxis2: { ...title("Acquisition"), domain: [0, 0.27] },
    },
  };
}

/** A heat map of `flat`, in which the second parameter runs fastest. `best` is marked. */
function mapFigure(parameters, surface, flat, { tint, isReversed, isSeeThrough, best, results }) {
  const [across, up] = surface.values;
  const marked = [best ?? [], ...results.map(({ at }) => at)];
  const [x, y] = parameters.map((parameter, place) =>
    scaleOf(
      parameter,
      surface.values[place],
      marked.map((at) => at[place]),
    ),
  );
  const z = up.map((_, row) => across.map((_, column) => flat[column * up.length + row]));
  const hovertext = up.map((value, row) => {
    const linesOf = (other, column) => [
      `${brief(surface.parameters[0])}: ${setting(other)}`,
      `${brief(surface.parameters[1])}: ${setting(value)}`,
      number(z[row][column]),
    ];
    return hovers(across, linesOf).hovertext;
  });
  const colorscale = tint
    ? [
        [0, colour("grid")],
        [1, colour(tint)],
      ]
    : "Viridis";
  const colorbar = { thickness: 10, outlinewidth: 0, exponentformat: "e" };
  const data = [
    {
      type: "heatmap",
      x: x.places,
      y: y.places,
      z,
      zsmooth: parameters.every((each) => each.type === "float" && !each.step) && "best",
      colorscale,
      reversescale: isReversed,
      colorbar,
      hovertext,
      hoverinfo: "text",
    },
  ];
  // Late in a search, all that is worth trying can lie under the star.
  const look = isSeeThrough
    ? { color: colour("text", 0), line: { color: colour("text"), width: 1 } }
    : { color: "#fff", line: { color: "#000", width: 1 } };
  const points = (all, marker) => ({
    x: all.map(([first]) => x.placeOf(first)),
    y: all.map(([, second]) => y.placeOf(second)),
    mode: "markers",
    marker: { ...marker, ...look },
  });
  data.push({
    ...points(
      results.map(({ at }) => at),
      { size: 5 },
    ),
    ...aboutEach(results),
  });
  if (best) data.push({ ...points([best], { symbol: "star", size: 15 }), hoverinfo: "skip" });
  const axis = (scale, place) => ({
    ...scale.axis,
    ...title(surface.parameters[place]),
    showgrid: false,
    showline: false,
    ticks: "",
  });
  return { data, layout: { xaxis: axis(x, 0), yaxis: axis(y, 1) } };
}
