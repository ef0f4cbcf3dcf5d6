// A network's map, and how each of its areas fares under the plan.

import { h } from "./dom.js";
import { NOTHING, brief, count, estimate, number } from "./format.js";
import { shareText, standingOf } from "./map-layers.js";
import { drawMap } from "./map.js";
import { choice } from "./state.js";
import { badge, card, freshness, pagedTable, select } from "./widgets.js";

const TONES = { breaks: "bad", near: "warn", sinks: "warn", gains: "info", soars: "info" };

export function mapCard({ spec: { groups, objectives }, plan }) {
  if (groups.every(({ latitude }) => latitude == null)) return null;
  const draw = (element) => drawMap(element, { groups, objectives, plan: plan?.data });
  const tools = plan && [plan.isLoading && !plan.data && badge("Planning…"), freshness(plan)];
  // The map sets classes on its element.
  return card({ id: "map", title: "Map", tools, wide: true }, h("div", { key: "map", draw }));
}

export function areasCard({ spec, plan }) {
  const all = plan?.data?.parts;
  if (!all?.length) return null;
  const metrics = [...new Set(all.map(({ metric }) => metric))];
  const [chosen, setMetric] = choice("metric of the areas");
  const metric = metrics.includes(chosen) ? chosen : metrics[0];
  const parts = all.filter((part) => part.metric === metric);
  const standing = (part) => standingOf(part, spec.objectives);
  const has = (field) => parts.some((part) => part[field] != null);
  const amount = (title, field) =>
    has(field) && { title, kind: "number", cell: (part) => number(part[field]) };
  const columns = [
    { title: "Area", kind: "name", cell: ({ part }) => part },
    has("task") && { title: "Worst on", kind: "setting", cell: ({ task }) => task },
    amount("Live", "live"),
    {
      title: has("planned") ? "After" : "Predicted",
      kind: "number",
      cell: ({ planned, predicted }) => (planned == null ? estimate(predicted) : number(planned)),
    },
    amount("At least", "at_least"),
    amount("At most", "at_most"),
    {
      title: "Change",
      kind: "number",
      cell: (part) => {
        const { key, label, share } = standing(part);
        const text = [shareText(share), key === "breaks" && "breaks"].filter(Boolean).join(" ");
        return h("span", { title: label }, badge(text || NOTHING, TONES[key] ?? "plain"));
      },
    },
  ];
  const isPredicted = parts.some(({ planned }) => planned == null);
  const broken = parts.filter((part) => standing(part).key === "breaks").length;
  const isGuarded = has("at_least") || has("at_most");
  const note = [
    `Each area's ${brief(metric)} after the whole plan,`,
    isGuarded ? "the nearest to its guard first." : "the largest loss first. It has no guard.",
  ];
  const tools = [
    broken > 0 && badge(`${count(broken)} past the guard`, "bad"),
    isPredicted ? badge("Predicted only", "warn") : badge("Simulated", "info"),
    metrics.length > 1 &&
      select(
        "Metric in the table",
        metrics.map((each) => [each, each]),
        metric,
        setMetric,
      ),
  ];
  return card(
    { id: "areas", title: "Areas", note, tools },
    pagedTable("areas", columns, parts, {
      size: plan.data.stages ? 17 : 12,
      nameOf: ({ part }) => part,
    }),
  );
}
