// The model's prediction along one parameter, or over two.

import { estimate, number, setting } from "./format.js";
import { hovers, label, title } from "./plot.js";
import { colour } from "./theme.js";

const MOST_TICKS = 8;

/** An axis for a parameter, and where its values go on it. A value that it lacks goes nowhere. */
function scaleOf(parameter, values) {
  if ("low" in parameter) {
    const axis = parameter.log ? { type: "log", minorloglabels: "complete" } : { type: "linear" };
    return { places: values, placeOf: (value) => value, isOrdered: true, axis };
  }
  const places = values.map((_, place) => place);
  const placeOf = (value) => (values.includes(value) ? values.indexOf(value) : undefined);
  const tickvals = places.filter((place) => place % Math.ceil(values.length / MOST_TICKS) === 0);
  const ticktext = tickvals.map((place) => label(setting(values[place]), 12));
  return { places, placeOf, isOrdered: parameter.type === "ordinal", axis: { tickvals, ticktext } };
}

const aboutEach = (results) =>
  hovers(results.map((each) => [`Trial ${each.number}`, each.value != null && number(each.value)]));

/** The mean, within two standard deviations. `marks` are pairs of a value and a colour's name. */
export function curveFigure(parameter, { values, mean, sd }, marks = []) {
  const { places: x, placeOf, isOrdered, axis } = scaleOf(parameter, values);
  const shifted = (sds) => mean.map((each, place) => each + sds * sd[place]);
  const details = hovers(
    values.map((value, place) => [setting(value), estimate({ mean: mean[place], sd: sd[place] })]),
  );
  const color = colour("accent");
  const edge = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
  const data = isOrdered
    ? [
        { ...edge, y: shifted(-2) },
        { ...edge, y: shifted(2), fill: "tonexty", fillcolor: colour("accent", 0.16) },
        {
          x,
          y: mean,
          mode: x.length > 12 ? "lines" : "lines+markers",
          line: { color, width: 2 },
          marker: { size: 5 },
          ...details,
        },
      ]
    : [
        {
          x,
          y: mean,
          mode: "markers",
          marker: { color, size: 8 },
          error_y: {
            array: sd.map((each) => 2 * each),
            color: colour("accent", 0.4),
            thickness: 3,
            width: 0,
          },
          ...details,
        },
      ];
  const shapes = marks.flatMap(([value, name]) => {
    const at = placeOf(value);
    const line = { color: colour(name), width: 1.5, dash: name === "good" ? "solid" : "dot" };
    return at === undefined
      ? []
      : [{ type: "line", x0: at, x1: at, yref: "paper", y0: 0, y1: 1, line }];
  });
  return { data, layout: { xaxis: axis, shapes } };
}

/** The posterior above the acquisition function, for a study of one parameter. */
export function profileFigure(parameter, surface, objective, marks, results) {
  const [values] = surface.values;
  const { data, layout } = curveFigure(parameter, { ...surface, values }, marks);
  Object.assign(layout.xaxis, title(surface.parameters[0]));
  const { places, placeOf, isOrdered } = scaleOf(parameter, values);
  const told = { x: results.map(({ at }) => placeOf(at[0])), y: results.map(({ value }) => value) };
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
  const details = hovers(
    values.map((value, place) => [setting(value), number(surface.acquisition[place], 3)]),
  );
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
export function mapFigure(parameters, surface, flat, { tint, isReversed, best, results }) {
  const [across, up] = surface.values;
  const [x, y] = parameters.map((parameter, place) => scaleOf(parameter, surface.values[place]));
  const z = up.map((_, row) => across.map((_, column) => flat[column * up.length + row]));
  const hovertext = up.map((value, row) => {
    const lines = across.map((other, column) => [
      `${surface.parameters[0]}: ${setting(other)}`,
      `${surface.parameters[1]}: ${setting(value)}`,
      number(z[row][column]),
    ]);
    return hovers(lines).hovertext;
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
      colorscale,
      reversescale: isReversed,
      colorbar,
      hovertext,
      hoverinfo: "text",
    },
  ];
  const points = (all, marker) => ({
    x: all.map(([first]) => x.placeOf(first)),
    y: all.map(([, second]) => y.placeOf(second)),
    mode: "markers",
    marker: { ...marker, color: "#fff", line: { color: "#000", width: 1 } },
  });
  data.push({
    ...points(
      results.map(({ at }) => at),
      { size: 5 },
    ),
    ...aboutEach(results),
  });
  if (best)
    data.push({
      ...points([best], { symbol: "star", size: 15 }),
      ...hovers([["The best so far"]]),
    });
  const axis = (scale, place) => ({
    ...scale.axis,
    ...title(surface.parameters[place]),
    showgrid: false,
    showline: false,
  });
  return { data, layout: { xaxis: axis(x, 0), yaxis: axis(y, 1) } };
}
