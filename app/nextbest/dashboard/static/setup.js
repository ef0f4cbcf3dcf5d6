// How to begin: with no study, and in a study that has no result. Every command runs as it stands.

import { SERVER, address } from "./api.js";
import { liveText } from "./best.js";
import { h } from "./dom.js";
import { read } from "./feeds.js";
import { guardsOf, hasCosts, number, setting, valueIn, whenText } from "./format.js";
import { copyable, quoted } from "./shell.js";
import { card, code, empty, link, pagedTable, valueText } from "./widgets.js";

const MAX_LISTED_VALUES = 12;

const SCRIPT = `from nextbest_client import Client, ordinal

with Client(${JSON.stringify(SERVER)}) as client:
    study = client.create_study(
        "first",
        [ordinal(cell, [2, 4, 6, 8, 10]) for cell in ("N1", "N2", "N3")],
        objectives={"reward": "maximize"},
    )
    # Put your simulator in place of this function.
    study.optimize(lambda tilts: -sum((t - 6) ** 2 for t in tilts.values()), trials=20)`;

const CHOOSE_SERVER = `export NEXTBEST_URL=${quoted(SERVER)}`;

const FROM_A_TABLE = `${CHOOSE_SERVER}
cat > sample-cells.csv <<'END'
cell,current,min,max,step
N1,4,2,10,2
N2,8,2,10,2
N3,6,2,10,2
END
nextbest create --name sample --cells sample-cells.csv --maximize reward`;

const tokenHint = (caller) => caller.name && " Set NEXTBEST_TOKEN to your token first.";

export function firstSteps(caller) {
  if (caller.role !== "admin")
    return h("div.card", null, empty("This token covers no study yet. An admin can create one."));
  return h(
    "div.card.first-steps",
    { key: "first steps" },
    h("h2", null, "No studies yet"),
    h("p", null, "Run this in Python, and watch one appear here.", tokenHint(caller)),
    copyable(SCRIPT),
    h("p", null, "Or start from a table of cells, in a shell:"),
    copyable(FROM_A_TABLE),
    h("p", null, "From any other language, use the ", link("/docs", "HTTP API"), "."),
  );
}

export function startCard(study) {
  const { summary, spec, caller } = study;
  const { name, counts } = summary;
  const metrics = spec.metric_columns;
  const guards = guardsOf(spec);
  const isPlain = metrics.length === 1;
  const told = isPlain
    ? "0.5"
    : metrics.map((each) => `--metric ${quoted(`${each}=0.5`)}`).join(" ");
  const printed = isPlain && !guards.length ? 0.5 : exampleResult(spec);
  const next = nextToTell(study);
  const tell = `nextbest tell ${name} ${next}`;
  // A result without its parts would keep no guard, so none is offered to paste.
  const commands = [
    CHOOSE_SERVER,
    !counts.pending && `nextbest ask ${name}`,
    !guards.length && `${tell} ${told}`,
  ];
  const how = guards.length
    ? [
        "with ",
        h("code", null, `${tell} --parts FILE`),
        ": the guards need a table of each area's KPIs.",
      ]
    : "in place of 0.5.";
  const byHand = counts.pending
    ? [`Trial ${next} is under way. If you asked for it by hand, tell its result `, how]
    : ["Ask for a trial, run it, and tell its result ", how];
  const heading = { id: "start", title: "No results yet" };
  if (summary.finished)
    return card(heading, empty("The study is closed, or its budget or its space is used up."));
  return card(
    heading,
    h("p", null, byHand, tokenHint(caller)),
    next ? copyable(commands.filter(Boolean).join("\n")) : h("p.empty.loading", null, "Loading…"),
    h(
      "p",
      null,
      "Or put your program after ",
      h("code", null, `nextbest run ${name} --`),
      " to run it on each trial. It reads the trial as JSON, and prints a line like this:",
    ),
    code(JSON.stringify(printed)),
  );
}

function exampleResult(spec) {
  const halves = (names) => Object.fromEntries(names.map((each) => [each, 0.5]));
  const guards = guardsOf(spec);
  const area = guards[0]?.each[0] ?? spec.groups[0]?.name ?? "AREA";
  const parts = guards.length ? { [area]: halves(guards.map(({ metric }) => metric)) } : undefined;
  return { metrics: halves(spec.metric_columns), parts };
}

/** The oldest trial that is out, or else the one that the next ask gives. */
function nextToTell({ summary: { counts, version }, views }) {
  const only = ["pending", "queued"].find((status) => counts[status]);
  if (!only) return Object.values(counts).reduce((sum, trials) => sum + trials, 1);
  const url = address(`${views}/table`, { only, descending: false, limit: 1 });
  return read("next to tell", url, version, { isExact: true }).data?.items[0]?.number;
}

export function groupsCard({ spec: { groups } }) {
  if (!groups.length) return null;
  const optional = (title, field) =>
    groups.some((group) => group[field] != null) && {
      title,
      kind: "number",
      cell: (group) => group[field],
    };
  const columns = [
    { title: "Name", kind: "name", cell: ({ name }) => name },
    {
      title: "Parameters",
      kind: "name",
      cell: ({ parameters }) => parameters.join(", ") || "none: an area",
    },
    optional("Latitude", "latitude"),
    optional("Longitude", "longitude"),
    optional("Azimuth", "azimuth"),
  ];
  return card(
    { id: "groups", title: "Groups" },
    pagedTable("groups", columns, groups, { size: 8, nameOf: ({ name }) => name }),
  );
}

export function rulesCard({ spec }) {
  const rules = spec.constraints.filter(({ type }) => type === "expression");
  if (!rules.length) return null;
  const meanings = ({ names }) => Object.entries(names ?? {}).map((pair) => pair.join(" is "));
  const columns = [
    { title: "Every trial keeps", kind: "message", cell: ({ expression }) => expression },
    rules.some(({ names }) => names) && {
      title: "Where",
      kind: "message",
      cell: (rule) => meanings(rule).join(", "),
    },
  ];
  return card(
    { id: "rules", title: "Rules" },
    pagedTable("rules", columns, rules, { size: 8, nameOf: ({ expression }) => expression }),
  );
}

export function parametersCard({ spec }) {
  const budgets = spec.constraints.filter(({ costs }) => costs);
  const costOf = ({ name }) =>
    valueIn(spec.baseline, name) === undefined
      ? "0"
      : budgets.map(({ costs }) => number(valueIn(costs, name) ?? 1)).join(", ");
  const columns = [
    { title: "Name", kind: "name", cell: (each) => each.name },
    { title: "Type", kind: "faint", cell: (each) => each.type },
    {
      title: "Values",
      kind: "message",
      cell: (each) => valuesOf(each) + (each.period ? `, with a period of ${each.period}` : ""),
    },
    spec.parameters.some(({ when }) => when) && {
      title: "Active when",
      kind: "message",
      cell: ({ when }) => whenText(when),
    },
    hasCosts(spec) && { title: "Cost", kind: "number", cell: costOf },
    spec.baseline && {
      title: "Live",
      kind: "value",
      cell: ({ name, when }) =>
        valueText(when ? liveText(spec.baseline, name) : spec.baseline[name]),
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
