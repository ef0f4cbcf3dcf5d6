// What a study that has no result shows: how to get one, and what is to be searched.

import { SERVER } from "./api.js";
import { h } from "./dom.js";
import { setting } from "./format.js";
import { card, code, pagedTable } from "./widgets.js";

const MAX_LISTED_VALUES = 12;

export function startCard({ summary: { name, counts } }) {
  const note = counts.pending > 0 && "The first trials are under way.";
  return card(
    { id: "start", title: "No results yet", note },
    h("p", null, "Run a program on each trial. It reads the trial as JSON, and prints the result:"),
    code(`export NEXTBEST_URL=${SERVER}\nnextbest run ${name} --trials 50 -- ./simulate`),
    h("p", null, "Or ask and tell by hand:"),
    code(`nextbest ask ${name}\nnextbest tell ${name} NUMBER VALUE`),
  );
}

export function parametersCard({ spec }) {
  const columns = [
    { title: "Name", kind: "name", cell: (each) => each.name },
    { title: "Type", kind: "faint", cell: (each) => each.type },
    { title: "Values", kind: "message", cell: valuesOf },
    spec.baseline && {
      title: "Live",
      kind: "value",
      cell: (each) => setting(spec.baseline[each.name]),
    },
  ];
  return card(
    { id: "parameters", title: "Parameters" },
    pagedTable("parameters", columns, spec.parameters, { size: 8, nameOf: (each) => each.name }),
  );
}

function valuesOf({ low, high, step, log, items, values = items ?? [false, true] }) {
  if (low != null)
    return `${low} to ${high}${step ? ` in steps of ${step}` : ""}${log ? ", logarithmic" : ""}`;
  const listed = values.slice(0, MAX_LISTED_VALUES).map(setting).join(", ");
  return values.length > MAX_LISTED_VALUES ? `${listed}, …` : listed;
}
