// A table of trials that is paged by the server.

import { address } from "./api.js";
import { h } from "./dom.js";
import { read } from "./feeds.js";
import { brief, changesFirst, estimate, isChanged, number } from "./format.js";
import { pointedAt } from "./pointer.js";
import { choice } from "./state.js";
import { code, empty, pagedTable, pager, table, valueText, when } from "./widgets.js";

// By label: the rows that were last drawn, and the address that they came from.
const drawn = new Map();

/** A page of the trials that `query` selects, each of which opens to show all about it. */
export function listing(study, label, query, size, columns, ifNone) {
  const selection = JSON.stringify(query);
  const [paging, setPaging] = choice(`page of ${label}`);
  const offset = paging?.selection === selection ? paging.offset : 0;
  const url = address(`${study.views}/table`, { ...query, offset, limit: size });
  const feed = read(label, url, study.summary.version, { basis: url });
  const [opened, setOpened] = choice(`opened in ${label}`);
  const opener = (row) => {
    const props = {
      "aria-expanded": String(opened === row.id),
      "aria-label": `Trial ${row.number}`,
    };
    return h(
      "button.opener",
      { type: "button", onclick: () => setOpened(opened === row.id ? null : row.id), ...props },
      row.number,
    );
  };
  const options = {
    keyOf: (row) => row.id,
    classOf: (row) => row.excluded && "excluded",
    below: (row) =>
      opened === row.id &&
      when(read(row.id, `${study.api}/trials/${row.id}`, row.revision), (trial) =>
        details(study, trial, row),
      ),
  };
  // The last page has emptied.
  if (offset > 0 && !feed.isStale && feed.data?.items.length === 0) setPaging(undefined);
  const [first, ...others] = columns;
  return when(feed, ({ items, total }) => {
    const rows = heldStill(label, feed.basis, items);
    const isBehind = String(rows.map(options.keyOf)) !== String(items.map(options.keyOf));
    return [
      rows.length
        ? table(label, [{ ...first, cell: opener }, ...others], rows, options)
        : empty(ifNone),
      h(
        "div.footer",
        null,
        isBehind && h("span.note", null, "The rows wait until the pointer leaves them."),
        pager(label, offset, size, total, (to) => setPaging({ selection, offset: to })),
      ),
    ];
  });
}

/** Under the pointer the same rows stay, each as it was last heard of. */
function heldStill(label, url, items) {
  const last = drawn.get(label);
  const isHeld = last?.url === url && pointedAt(`[aria-label="${label}"] > tbody`);
  const latest = (row) => items.find(({ id }) => id === row.id) ?? row;
  drawn.set(label, { url, rows: isHeld ? last.rows.map(latest) : items });
  return drawn.get(label).rows;
}

/** For a row that is held still after it has left its page, and would not show the change. */
export function amendRow(id, changes) {
  for (const page of drawn.values())
    page.rows = page.rows.map((row) => (row.id === id ? { ...row, ...changes } : row));
}

const inOrder = (parameters, values, baseline) =>
  changesFirst(parameters, values, baseline).map((name) => [name, values[name]]);

const metricText = (value) => String(value ?? "not measured");

const replacedEntries = ({ status, metrics }, place) =>
  Object.entries(metrics ?? { status }).map(([name, value]) => [`${place + 1}. ${name}`, value]);

function details(study, trial, row) {
  const { spec } = study;
  const list = (heading, entries, format) => {
    const columns = [
      { title: heading, kind: "name", cell: ([name]) => name },
      { title: "Value", kind: "number", cell: ([name, value]) => format(value, name) },
    ];
    const options = { size: 12, nameOf: ([name]) => name };
    return (
      entries.length > 0 &&
      h(
        "div",
        { key: heading, class: heading === "Part" && "double" },
        pagedTable(`${heading} of trial ${trial.number}`, columns, entries, options),
      )
    );
  };
  const wasNotRun = ([name, value]) =>
    JSON.stringify(value) !== JSON.stringify(trial.parameters[name]);
  const text = (heading, content) =>
    content && h("div.whole", { key: heading }, h("h3", null, heading), code(content));
  return h(
    "div.details",
    null,
    row.broken_guards > 0 && brokenGuards(study, trial),
    list("Parameter", inOrder(spec.parameters, trial.parameters, spec.baseline), (value, name) =>
      isChanged(name, trial.parameters, spec.baseline)
        ? h("mark", null, valueText(value))
        : valueText(value),
    ),
    list("Added since", Object.entries(trial.earlier_values ?? {}), valueText),
    list("Suggested", Object.entries(trial.suggested ?? {}).filter(wasNotRun), valueText),
    list("Metric", Object.entries(trial.metrics ?? {}), metricText),
    list("Replaced", (trial.replaced ?? []).flatMap(replacedEntries), metricText),
    list("Predicted", Object.entries(trial.predicted ?? {}), estimate),
    list(
      "Follower",
      trial.follower ? inOrder(spec.follower.parameters, trial.follower.parameters) : [],
      valueText,
    ),
    list("Part", Object.entries(trial.parts ?? {}), partText),
    text("Message", trial.message),
    text(
      "Metadata",
      Object.keys(trial.metadata).length > 0 && JSON.stringify(trial.metadata, null, 2),
    ),
  );
}

function brokenGuards({ views, summary }, trial) {
  const url = address(`${views}/breaches`, { trial: trial.number });
  const { data = [] } = read(`breaches ${trial.id}`, url, summary.results_version);
  const name = ({ metric, part }) => (part == null ? metric : `${metric} of ${part}`);
  const limit = ({ amount, at_least: least, at_most: most }) => {
    if (least == null && most == null) return "none known";
    return most == null || (least != null && amount < least)
      ? `≥ ${number(least)}`
      : `≤ ${number(most)}`;
  };
  const columns = [
    { title: "Broken guard", kind: "name", cell: name },
    {
      title: "Result",
      kind: "number",
      cell: ({ amount }) => (amount == null ? "not told" : number(amount)),
    },
    { title: "Limit", kind: "number", cell: limit },
  ];
  const label = `guards that trial ${trial.number} breaks`;
  return (
    data.length > 0 &&
    h("div.broad", { key: "guards" }, pagedTable(label, columns, data, { nameOf: name }))
  );
}

const partText = (part) =>
  typeof part === "number"
    ? number(part)
    : Object.entries(part)
        .map(([metric, amount]) => `${brief(metric)} ${number(amount)}`)
        .join(", ");
