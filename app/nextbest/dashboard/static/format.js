// Numbers, settings and times, as text.

import { now } from "./api.js";

export const NOTHING = "–";
const RIGHT_TO_LEFT = /[\u0590-\u08ff\u200f\u202b\u202e\u2067\ufb1d-\ufdff\ufe70-\ufefc]/;

export const count = (whole) => whole.toLocaleString("en");

export const plural = (whole, noun, nouns = `${noun}s`) =>
  `${count(whole)}\u00a0${whole === 1 ? noun : nouns}`;

export function number(value, digits = 5) {
  if (value == null) return NOTHING;
  const size = Math.abs(value);
  if (size >= 1e12 || (size < 1e-5 && size > 0))
    return value.toExponential(Math.min(digits, 4) - 1);
  if (Number.isInteger(value) || size >= 10 ** digits) return count(Math.round(value) || 0);
  // Zeros at the end keep a column even, but 0.44 is not 0.44000.
  const isExact = Number(value.toPrecision(digits)) === Number(value.toPrecision(12));
  return value.toLocaleString("en", {
    minimumSignificantDigits: isExact ? 1 : digits,
    maximumSignificantDigits: digits,
  });
}

export const signed = (value, digits = 3) => (value > 0 ? "+" : "") + number(value, digits);

export const percent = (share, decimals = 0) => `${(100 * share).toFixed(decimals)}%`;

/** To the decimal place at which `scale` has its `digits`-th digit, unless that takes too many. */
export function rounded(value, scale, digits) {
  const decimals = digits - 1 - Math.floor(Math.log10(Math.abs(scale)));
  const isLegible = decimals >= 0 && decimals <= 7 && Math.abs(value / scale) < 1e4;
  if (value == null || !isLegible) return number(value);
  const options = {
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
    signDisplay: "negative",
  };
  return value.toLocaleString("en", options);
}

export const estimate = (guess) =>
  guess ? `${rounded(guess.mean, guess.sd, 2)} ± ${number(guess.sd, 2)}` : NOTHING;

/** How `value` compares with the baseline's result, as a share of it where that means something. */
export function change(value, baseline) {
  const share = (value - baseline) / Math.abs(baseline);
  return Math.abs(share) < 10
    ? (share > 0 ? "+" : "") + percent(share, 2)
    : signed(value - baseline);
}

export function setting(value) {
  if (value === undefined) return NOTHING;
  if (Array.isArray(value)) return value.map((item) => isolated(setting(item))).join(" → ");
  if (typeof value === "number" && !Number.isInteger(value)) {
    const short = Number(value.toPrecision(6));
    return Math.abs(short) < 1e-3 ? short.toExponential() : String(short);
  }
  return value === "" ? '""' : String(value);
}

/** The same point of the circle within the period that begins at `start`, if there is a period. */
export const wrapped = (value, start, period) =>
  period ? value - period * Math.floor((value - start) / period) : value;

export const isSame = (one, other) =>
  one === other || JSON.stringify(one) === JSON.stringify(other);

/** Undefined for an inactive parameter, even one named like a method of every object. */
export const valueIn = (values, name) =>
  values && Object.hasOwn(values, name) ? values[name] : undefined;

export const isChanged = (name, values, baseline) =>
  Boolean(baseline) && !isSame(valueIn(baseline, name), values[name]);

/**
 * The names of `values`, starting with those that differ from the baseline. They are in the order
 * of the parameters, and then come any that those no longer have.
 */
export function changesFirst(parameters, values, baseline) {
  const [changed, kept] = [[], []];
  for (const name of new Set([...parameters.map((each) => each.name), ...Object.keys(values)]))
    if (Object.hasOwn(values, name))
      (isChanged(name, values, baseline) ? changed : kept).push(name);
  return changed.concat(kept);
}

/** To become active or inactive is no change of its own. */
export const ownChanges = (changes) => changes.filter(({ becomes }) => !becomes);

export const whenText = (when) =>
  Object.entries(when ?? {})
    .map(([parent, values]) => `${brief(parent)} is ${brief(values.map(setting).join(" or "), 80)}`)
    .join(" and ");

/** Keeps both ends, since the names of cells often differ only in their last letters. */
export function shorten(text, most) {
  const characters = [...text];
  if (characters.length <= most) return text;
  const tail = Math.floor(most / 3);
  return `${characters.slice(0, most - tail - 1).join("")}…${characters.slice(-tail).join("")}`;
}

/** Keeps right-to-left text from reordering the words and numbers around it. */
const isolated = (text) => (RIGHT_TO_LEFT.test(text) ? `\u2068${text}\u2069` : text);

/** A user's name for something, fit to stand in a sentence. */
export const brief = (name, most = 40) => isolated(shorten(name, most));

export function duration(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  if (seconds < 90) return `${seconds} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

export function ago(moment) {
  const passed = now() - Date.parse(moment);
  return passed < 10_000 ? "just now" : `${duration(passed)} ago`;
}

/** What sets a study apart, in a few words each. */
export function traits(study) {
  return [
    ...study.objectives.map(({ name, direction }) => `${direction} ${brief(name)}`),
    plural(study.parameters, "parameter"),
    study.groups > 0 && plural(study.groups, "group"),
    study.tasks > 0 && plural(study.tasks, "task"),
    study.bilevel && "bilevel",
    study.noisy && "noisy",
  ].filter(Boolean);
}

/** The budget, and the trials that give no result. */
export function standing({ counts, results, budget, spent }) {
  const notes = ["pending", "queued", "stopped", "failed", "infeasible", "expired"]
    .filter((status) => counts[status])
    .map((status) => `${count(counts[status])}\u00a0${status}`);
  if (counts.complete > results) notes.push(`${count(counts.complete - results)}\u00a0excluded`);
  if (budget) notes.unshift(`${count(spent)} of ${count(budget)} asked`);
  return notes.join(" · ");
}

export const hasCosts = ({ constraints }) => constraints.some(({ costs }) => costs);

export const guardsOf = ({ constraints }) => constraints.filter(({ each }) => each);

export const changeLimit = (most, isBudget) =>
  isBudget ? `changes that cost at most ${number(most)}` : `at most ${plural(most, "change")}`;

export function constraint(rule) {
  if (rule.type === "max_changes") return changeLimit(rule.count, rule.costs);
  if (rule.type === "expression") return brief(rule.expression, 80);
  if (rule.type === "max_step")
    return `steps of at most ${rule.amount}${rule.parameters ? ` in ${plural(rule.parameters.length, "parameter")}` : ""}`;
  const subject =
    rule.type === "metric"
      ? brief(rule.metric) + guardedParts(rule)
      : `a sum over ${plural(Object.keys(rule.coefficients).length, "parameter")}`;
  const amount = rule.relative ? besideBaseline : String;
  const bounds = [
    rule.at_least != null && `≥\u00a0${amount(rule.at_least)}`,
    rule.at_most != null && `≤\u00a0${amount(rule.at_most)}`,
  ];
  return `${subject} ${bounds.filter(Boolean).join(" and ")}`;
}

function guardedParts({ each }) {
  if (!each) return "";
  if (each === true) return " in every area";
  return each.length > 1 ? ` in each of ${plural(each.length, "area")}` : ` in ${brief(each[0])}`;
}

/** By its margin, which holds for either sign: 0.99 of -100 is -101. */
function besideBaseline(factor) {
  const margin = `${factor > 1 ? "plus" : "less"} ${setting(100 * Math.abs(factor - 1))}%`;
  return factor === 1 ? "the baseline's" : `the baseline's ${margin}`;
}
