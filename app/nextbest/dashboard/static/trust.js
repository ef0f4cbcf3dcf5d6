// How far to trust the model: its leave-one-out predictions, and the verdict that other cards heed.

import { brief, estimate, number, percent } from "./format.js";
import { hovers, plot, title } from "./plot.js";
import { colour } from "./theme.js";
import { badge, card } from "./widgets.js";

const MIN_GOOD_FIT = 0.7;
const MIN_ROUGH_FIT = 0.3;
// A model can match fewer by luck.
const MIN_RESULTS_FOR_GOOD_FIT = 10;
const MAX_ERROR_BARS = 150;

/** `{verdict, tone, isPoor, explains}`, or null while there are no insights. */
export function fitOf({ insights }) {
  const share = insights?.data?.model?.r_squared;
  if (share == null) return null;
  const isGood = share >= MIN_GOOD_FIT && insights.data.results >= MIN_RESULTS_FOR_GOOD_FIT;
  const isPoor = share < MIN_ROUGH_FIT;
  const [verdict, tone] = isGood ? ["Good", "good"] : isPoor ? ["Poor", "bad"] : ["Rough", "warn"];
  const explains = share < 0.01 ? "none" : percent(share);
  return { verdict, tone, isPoor, explains };
}

export const predictsPoorly = (study, metric) =>
  study.insights?.data?.objective === metric && Boolean(fitOf(study)?.isPoor);

export function trustCard(study, wide) {
  const { model, objective } = study.insights.data;
  const note = [
    "Each result, against what the model predicts without it. Near the diagonal is good.",
    `${percent(model.coverage)} of the results lie within two standard deviations; about 95% should.`,
  ];
  const tools = badge(`R² ${model.r_squared.toFixed(2)}`, fitOf(study).tone);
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
