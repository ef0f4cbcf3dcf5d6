// The model's prediction along one parameter.

import { brief, estimate, setting } from "./format.js";
import { hovers, label } from "./plot.js";
import { colour } from "./theme.js";

const MAX_TICKS = 8;

/** An axis for a parameter, and where its values go on it. A value that it lacks goes nowhere. */
export function scaleOf(parameter, values) {
  if ("low" in parameter) {
    const axis = parameter.log ? { type: "log", minorloglabels: "complete" } : { type: "linear" };
    return { places: values, placeOf: (value) => value, isOrdered: true, axis };
  }
  const places = values.map((_, place) => place);
  const placeOf = (value) => (values.includes(value) ? values.indexOf(value) : undefined);
  const tickvals = places.filter((place) => place % Math.ceil(values.length / MAX_TICKS) === 0);
  const ticktext = tickvals.map((place) => label(setting(values[place]), 12));
  return { places, placeOf, isOrdered: parameter.type === "ordinal", axis: { tickvals, ticktext } };
}

/** The mean, within two standard deviations. `marks` are pairs of a value and a colour's name. */
export function curveFigure(parameter, { values, mean, sd }, marks) {
  const { places: x, placeOf, isOrdered, axis } = scaleOf(parameter, values);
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
  return { data, layout: { xaxis: axis, shapes } };
}

export function marksOf({ spec, entry }, name) {
  return [
    [spec.baseline?.[name], "muted"],
    [entry?.parameters[name], "good"],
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
