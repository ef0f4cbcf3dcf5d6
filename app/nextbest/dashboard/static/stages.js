// A plan's stages, and the limits that depend on a change.

import { trialsOf } from "./best.js";
import { h } from "./dom.js";
import { brief, change, count, hasCosts, number, ownChanges, plural } from "./format.js";
import { stageColour } from "./map-layers.js";
import { lastingChoice } from "./state.js";
import { badge, select, table } from "./widgets.js";

const MAX_STAGES = 30;
const MAX_NAMED_LIMITS = 2;

/** How many stages are asked for, or null. */
export function wantedStages() {
  const wanted = Number(lastingChoice("stages")[0]);
  return Number.isInteger(wanted) && wanted >= 1 && wanted <= MAX_STAGES ? wanted : null;
}

export function stageChooser() {
  const options = Array.from({ length: MAX_STAGES }, (_, n) => [n + 1, plural(n + 1, "stage")]);
  return select("Stages", [[null, "No stages"], ...options], wantedStages(), (stages) =>
    lastingChoice("stages")[1](String(stages ?? "")),
  );
}

export const uncheckedStages = ({ stages = [] }) => stages.filter(({ metrics }) => !metrics);

/** In its colour on the map. */
export const stageLabel = (stage, { stages }) => [
  h("i.swatch", { style: `background: ${stageColour(stage, stages.length)}` }),
  stage,
];

export function stagesTable({ spec }, plan) {
  const { objective, baseline, changes, stages } = plan;
  const againstLive = ({ metrics, predicted }) => {
    const [after, before] = metrics
      ? [metrics[objective], baseline.metrics?.[objective]]
      : [predicted?.[objective].mean, baseline.predicted?.[objective].mean];
    return after == null || before == null ? null : change(after, before);
  };
  const evidence = (stage) => {
    if (!stage.metrics) return badge("Predicted only", "warn");
    const trials = trialsOf(stage);
    return badge(trials.length > 1 ? "Run on every task" : `Trial ${trials[0]}`, "good");
  };
  const columns = [
    { title: "Stage", cell: ({ stage }) => stageLabel(stage, plan) },
    {
      title: "Changes",
      kind: "number",
      cell: ({ stage }) => count(ownChanges(changes).filter((each) => each.stage === stage).length),
    },
    hasCosts(spec) && { title: "Cost", kind: "number", cell: ({ cost }) => number(cost) },
    { title: `${brief(objective, 20)} by then`, kind: "number", cell: againstLive },
    { title: "Simulated in", cell: evidence },
  ];
  return table("the stages", columns, stages);
}

export function protectsText({ protects }) {
  const whole = protects.map(({ metric, part }) => `${metric} of ${part ?? "the total"}`);
  const named = protects
    .slice(0, MAX_NAMED_LIMITS)
    .map(({ metric, part }) => brief(part ?? metric, 20));
  const more = protects.length - named.length;
  return h(
    "small.protects",
    { title: whole.join("\n") },
    "Protects ",
    named.join(", "),
    more > 0 && ` +${count(more)}`,
  );
}
