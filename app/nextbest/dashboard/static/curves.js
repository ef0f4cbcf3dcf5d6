// The model's prediction along one parameter.

import { brief, estimate, setting, valueIn, wrapped } from "./format.js";
import { hovers, label } from "./plot.js";
import { colour } from "./theme.js";

// Between the labels of an ordinal one can guess, and between those of categories one cannot.
const MAX_TICKS = { ordered: 8, unordered: 40, fullSize: 20 };

/**
 * An axis for a parameter, and where values go on it. The model gives `values`, which may be a
 * sample, so `others` are those that must have a place too.
 */
export function scaleOf(parameter, values, others) {
  if ("low" in parameter) {
    const axis = parameter.log ? logAxis(parameter) : { type: "linear" };
    return { places: values, placeOf: (value) => value, isOrdered: true, axis };
  }
  const isOrdered = parameter.type === "ordinal";
  const given = isOrdered ? parameter.values : [];
  const listed = [...new Set([...given, ...values, ...others])].filter(
    (each) => each !== undefined,
  );
  // The model's first value starts the arc of a periodic one: 350, 0, 10.
  const rank = (value) => wrapped(value, values[0], parameter.period);
  if (isOrdered && listed.every(Number.isFinite))
    listed.sort((one, other) => rank(one) - rank(other));
  const places = new Map(listed.map((value, place) => [value, place]));
  const placeOf = (value) => places.get(value);
  const stride = Math.ceil(listed.length / MAX_TICKS[isOrdered ? "ordered" : "unordered"]);
  const tickvals = [...places.values()].filter((place) => place % stride === 0);
  const ticktext = tickvals.map((place) => label(setting(listed[place]), 12));
  const size = tickvals.length > MAX_TICKS.fullSize ? 8 : undefined;
  const axis = { tickvals, ticktext, tickfont: { size } };
  return { places: values.map(placeOf), placeOf, isOrdered, axis };
}

/** Plotly's own labels between the powers of ten run into each other. */
function logAxis({ low, high }) {
  const power = 10 ** Math.floor(Math.log10(low));
  const tickvals = [1, 2, 5, 10, 20, 50, 100, 200, 500]
    .map((factor) => Number((factor * power).toPrecision(1)))
    .filter((value) => low <= value && value <= high);
  return high / low < 100 && tickvals.length > 1
    ? { type: "log", tickvals, ticktext: tickvals.map(setting) }
    : { type: "log", minorloglabels: "none" };
}

/**
 * The mean, within two standard deviations. `marks` are pairs of a value and a colour's name, and
 * `told` are the values of results that the caller will draw, by `scale`.
 */
export function curveFigure(parameter, { values, mean, sd }, marks, told = []) {
  const scale = scaleOf(parameter, values, [...marks.map(([value]) => value), ...told]);
  const { places: x, placeOf, isOrdered, axis } = scale;
  const shifted = (sds) => mean.map((each, place) => each + sds * sd[place]);
  const details = hovers(values, (value, place) => [
    setting(value),
    estimate({ mean: mean[place], sd: sd[place] }),
  ]);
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
  return { data, layout: { xaxis: axis, shapes }, scale };
}

export function marksOf({ spec, entry }, name) {
  return [
    [valueIn(spec.baseline, name), "muted"],
    [valueIn(entry?.parameters, name), "good"],
  ];
}

export function bestName({ entry, isPareto }) {
  if (isPareto) return "the chosen configuration";
  return entry?.task == null ? "the best configuration" : `the best for ${brief(entry.task)}`;
}

export function markKey(study) {
  const marks = [
    study.entry && `Green line: ${bestName(study)}.`,
    study.spec.baseline && "Dotted line: the live value.",
  ];
  return marks.filter(Boolean).join(" ");
}
