// A field for each type of parameter, and what the text typed into it means.

import { h } from "./dom.js";
import { brief, setting, wrapped } from "./format.js";
import { select } from "./widgets.js";

// A parameter with more values is edited as text.
const MAX_OPTIONS = 200;
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
// Tried in turn, since an item may hold any of them.
const SEPARATORS = [/→|->/, ",", ";", ">", /\s+/];
// As a share of the step. The server allows as much.
const STEP_TOLERANCE = 1e-6;

/** `edit` is `{value}` or `{fault}`, with the `text` if it was typed. `set` gets the next one. */
export function field(parameter, edit, set) {
  const parse = parserOf(parameter);
  if (!parse) {
    // A live value may lie off the grid.
    const values = new Set([...(parameter.values ?? [false, true]), edit.value]);
    const options = [...values].map((each) => [each, setting(each)]);
    return select(parameter.name, options, edit.value, (value) => set({ value }));
  }
  return h("input", {
    value: edit.text ?? setting(edit.value),
    "aria-label": parameter.name,
    "aria-invalid": edit.fault && "true",
    autocapitalize: "off",
    spellcheck: "false",
    oninput: ({ target: { value: text } }) => set({ text, ...parse(text.trim()) }),
  });
}

/** The parameters that are active, given each one's value. */
export function activeIn(parameters, valueOf) {
  const whens = new Map(parameters.map(({ name, when }) => [name, Object.entries(when ?? {})]));
  const known = new Map();
  // A number that is typed may differ from the spec's by its rounding.
  const key = (value) => (typeof value === "number" ? Number(value.toPrecision(12)) : value);
  const suits = ([parent, values]) =>
    isActive(parent) && values.map(key).includes(key(valueOf(parent)));
  const isActive = (name) =>
    known.get(name) ?? known.set(name, whens.get(name).every(suits)).get(name);
  return parameters.filter(({ name }) => isActive(name));
}

function parserOf(parameter) {
  if (parameter.items) return (text) => orderOf(parameter.items, text);
  if ("low" in parameter) return (text) => numberIn(parameter, text);
  if (parameter.values?.length > MAX_OPTIONS)
    return (text) => {
      const value = named(parameter.values, text);
      return value === undefined ? { fault: "Not one of its values" } : { value };
    };
}

function named(values, text) {
  const bare = text.replace(/[\u2068\u2069]/g, "").trim();
  return [bare, bare.replace(/^(["'])(.*)\1$/, "$2")]
    .map((name) => values.find((each) => setting(each) === name || String(each) === name))
    .find((value) => value !== undefined);
}

function orderOf(items, text) {
  for (const list of [text, text.replace(/^\[(.*)\]$/, "$1")]) {
    for (const separator of SEPARATORS) {
      const value = list
        .split(separator)
        .filter((part) => part.trim())
        .map((part) => named(items, part));
      if (value.length === items.length && items.every((item) => value.includes(item)))
        return { value };
    }
  }
  return {
    fault: `Each of these once, in any order: ${brief(items.map(setting).join(", "), 120)}`,
  };
}

function numberIn({ low, high, step, period, live }, text) {
  const typed = NUMBER.test(text) ? Number(text) : NaN;
  const value = typed === live ? live : wrapped(typed, low, period);
  const steps = step ? (value - low) / step : 0;
  const isOnGrid = Math.abs(steps - Math.round(steps)) <= STEP_TOLERANCE;
  if (value === live || (low <= value && value <= high && isOnGrid)) return { value };
  const grid = step ? ` in steps of ${step}` : "";
  const hint = text.includes(",") ? ", with no comma" : "";
  return { fault: `A number from ${setting(low)} to ${setting(high)}${grid}${hint}` };
}
