// What the map says of each group: the stage of its changes, and how its area fares.

// Shares of the live amount.
const UNCHANGED = 0.001;
const LARGE = 0.05;

const STANDINGS = {
  breaks: "Breaks its guard",
  near: "Uses over half its margin",
  sinks: "Loses 5% or more",
  loses: "Loses, within its guard",
  dips: "Loses under 5%",
  same: "Within 0.1% of live",
  gains: "Gains",
  soars: "Gains 5% or more",
  unknown: "Not known",
};

/**
 * Of one of a plan's `parts`: the amount `after` the plan, the `share` of the live one by which it
 * moves, and a `key` of the standings. `objectives` maps metrics to their directions.
 */
export function standingOf(part, objectives) {
  const { metric, live, planned, predicted, at_least: least, at_most: most } = part;
  const after = planned ?? predicted?.mean;
  const isGuarded = least != null || most != null;
  const share = (after - (live ?? NaN)) / Math.abs(live) || (after === live ? 0 : NaN);
  const limit = after < live ? least : most;
  const isWorse = isGuarded ? limit != null : after < live === (objectives[metric] === "maximize");
  let key = Math.abs(share) < LARGE ? "gains" : "soars";
  if (isWorse) key = Math.abs(share) < LARGE ? "dips" : "sinks";
  if (isWorse && isGuarded) key = "loses";
  if (Math.abs(share) < UNCHANGED) key = "same";
  if (limit != null && (after - live) / (limit - live) > 0.5 && isWorse) key = "near";
  if (Number.isNaN(share)) key = "unknown";
  if (after < (least ?? -Infinity) || after > (most ?? Infinity)) key = "breaks";
  return {
    key,
    label: STANDINGS[key],
    after,
    share,
    isPredicted: planned == null && after != null,
  };
}

/** From dark violet to light green, so that the order shows in any colour vision, and in grey. */
export function stageColour(stage, stages) {
  const late = stages > 1 ? (stage - 1) / (stages - 1) : 0;
  const tint = (first, last) =>
    `oklch(${first + late * (last - first)} ${0.14 + 0.03 * late} ${305 - 190 * late})`;
  return `light-dark(${tint(0.42, 0.86)}, ${tint(0.62, 0.93)})`;
}

function listedBy(items, keyOf) {
  const lists = new Map(items.map((item) => [keyOf(item), []]));
  for (const item of items) lists.get(keyOf(item)).push(item);
  return lists;
}

/** For each group, its `changes` and its `parts`. */
export function factsOf({ groups, plan }) {
  const changes = new Map(plan?.changes.map((change) => [change.parameter, change]));
  const parts = listedBy(plan?.parts ?? [], ({ part }) => part);
  const own = ({ name, parameters }) => ({
    changes: parameters.map((parameter) => changes.get(parameter)).filter(Boolean),
    parts: parts.get(name) ?? [],
  });
  return new Map(groups.map((group) => [group, own(group)]));
}

/**
 * A layer has a `title`, a `legend` of `{key, label, colour}`, and `keysOf` a group: none if it is
 * not drawn, and several if its sector is split.
 */
export function changesLayer({ plan }, facts) {
  const stages = plan?.stages ?? [];
  const entry = (stage, label, isSimulated) => ({
    key: stage,
    label: isSimulated ? label : `${label}, only predicted`,
    colour: stageColour(stage, stages.length),
    mark: stages.length > 1 && { text: String(stage), isOnDark: 2 * stage <= stages.length },
  });
  const legend = stages.length
    ? stages.map(({ stage, metrics }) => entry(stage, `Stage ${stage}`, metrics != null))
    : [entry(1, "Changed", plan?.simulated)];
  const keysOf = (group) => {
    const own = new Set(facts.get(group).changes.map(({ stage }) => stage ?? 1));
    if (own.size) return [...own].sort((one, other) => one - other);
    return group.parameters.length || group.azimuth != null ? ["none"] : [];
  };
  return {
    title: plan ? "What changes" : "The network",
    legend: [...legend, { key: "none", label: plan ? "Unchanged" : "Cells" }],
    keysOf,
    showsTurns: true,
  };
}

export function areasLayer({ objectives }, facts, metric) {
  const standings = new Map();
  for (const [group, { parts }] of facts) {
    const part = parts.find((each) => each.metric === metric);
    if (part) standings.set(group, standingOf(part, objectives));
  }
  const isPredicted = [...standings.values()].some((each) => each.isPredicted);
  const entry = (key) => ({
    key,
    label: STANDINGS[key],
    colour: `var(--area-${key})`,
    mark: key === "breaks" && { text: "✕", isOnDark: true, isRinged: true },
  });
  return {
    title: isPredicted ? "Each area, only predicted" : "Each area",
    isPredicted,
    legend: [...Object.keys(STANDINGS).map(entry), { key: "none", label: "Not watched" }],
    keysOf: (group) => [standings.get(group)?.key ?? "none"],
  };
}

const amountText = (value) =>
  typeof value === "number" ? String(Number(value.toPrecision(6))) : String(value ?? "unknown");

export const INACTIVE = "(inactive)";

/** A change's live value and its new one, either of which it may lack. */
export const changeTexts = ({ live, new: next, becomes }, format) => [
  becomes === "active" ? INACTIVE : format(live),
  becomes === "inactive" ? INACTIVE : format(next),
];

export const shareText = (share) =>
  Number.isFinite(share) ? `${share > 0 ? "+" : ""}${(100 * share).toFixed(2)}%` : "";

/** Lines of plain text, for pointing at a group. */
export function detailsOf(group, { changes, parts }, { plan, objectives }) {
  const change = (each) => {
    const stage = plan.stages?.length ? `Stage ${each.stage}: ` : "";
    return `${stage}${each.parameter} ${changeTexts(each, amountText).join(" → ")}`;
  };
  const area = (part) => {
    const { label, after, share, isPredicted } = standingOf(part, objectives);
    const notes = [
      shareText(share),
      isPredicted && "only predicted",
      part.at_least != null && `at least ${amountText(part.at_least)}`,
      part.at_most != null && `at most ${amountText(part.at_most)}`,
    ].filter(Boolean);
    const amounts = `${amountText(part.live)} → ${amountText(after)}`;
    return `${part.metric} ${amounts}${notes.length ? ` (${notes.join(", ")})` : ""}. ${label}.`;
  };
  return [
    group.azimuth != null && `Azimuth ${amountText(group.azimuth)}°`,
    ...changes.map(change),
    plan && group.parameters.length > 0 && !changes.length && "No change",
    ...parts.map(area),
  ].filter(Boolean);
}
