// How far to trust the model: its leave-one-out predictions.

import { brief, estimate, number, percent } from "./format.js";
import { hovers, plot, title } from "./plot.js";
import { colour } from "./theme.js";
import { badge, card } from "./widgets.js";

const MAX_ERROR_BARS = 150;

export const isDoubtful = ({ insights }, metric) =>
  insights?.data?.objective === metric && insights.data.model?.trust === "low";

export function trustCard(study, wide) {
  const { model, objective } = study.insights.data;
  const { record } = model;
  const note = [
    "Each result, against what the model predicts without it. Near the diagonal is good.",
    `${percent(model.coverage)} of the results lie within two standard deviations; about 95% should.`,
    record &&
      `Of the last ${record.predictions} predictions that were made before their trials ran, ${percent(record.coverage)} did, and the worst was ${number(record.worst, 2)} standard deviations off.`,
    model.known < model.r_squared - 0.01 &&
      `By its own estimate, the model has learnt ${percent(model.known)} of how ${brief(objective)} varies over all configurations.`,
  ];
  const tools = badge(`R² ${model.r_squared.toFixed(2)}`);
  const description = "Leave-one-out predictions against results";
  return card(
    { id: "model", title: "How far to trust the model", note, tools, wide },
    plot({ description, inputs: [model], view: objective }, () =>
      figure(model.leave_one_out, objective),
    ),
  );
}

function figure(checks, objective) {
  const [results, means] = [checks.map((each) => each.result), checks.map((each) => each.mean)];
  const ends = [Math.min(...results, ...means), Math.max(...results, ...means)];
  const isCrowded = checks.length > MAX_ERROR_BARS;
  const line = { color: colour("muted"), dash: "dash", width: 1 };
  const diagonal = { x: ends, y: ends, mode: "lines", line, hoverinfo: "skip" };
  const dots = {
    x: results,
    y: means,
    mode: "markers",
    marker: { color: colour("accent", 0.7), size: isCrowded ? 4 : 7 },
    error_y: {
      array: checks.map((each) => 2 * each.sd),
      color: colour("accent", 0.22),
      thickness: 1.5,
      width: 0,
      visible: !isCrowded,
    },
    ...hovers(checks, (each) => [
      `Trial ${each.trial}`,
      `Result ${number(each.result)}`,
      `Predicted ${estimate(each)}`,
    ]),
  };
  const layout = { xaxis: title(`Result (${brief(objective, 30)})`), yaxis: title("Predicted") };
  return { data: [diagonal, dots], layout };
}
