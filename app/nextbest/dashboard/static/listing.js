// A table of trials that is paged by the server.

import { address } from "./api.js";
import { h } from "./dom.js";
import { read } from "./feeds.js";
import { estimate, number, setting } from "./format.js";
import { choice } from "./state.js";
import { code, empty, pagedTable, pager, table, when } from "./widgets.js";

/** A page of the trials that `query` selects, each of which opens to show all about it. */
export function listing(study, label, query, size, columns, ifNone) {
  const selection = JSON.stringify(query);
  const [paging, setPaging] = choice(`page of ${label}`);
  const offset = paging?.selection === selection ? paging.offset : 0;
  const feed = read(
    label,
    address(`${study.views}/table`, { ...query, offset, limit: size }),
    study.summary.version,
  );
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
        details(study, trial),
      ),
  };
  // The last page has emptied.
  if (offset > 0 && !feed.isStale && feed.data?.items.length === 0) setPaging(undefined);
  const [first, ...others] = columns;
  return when(feed, ({ items, total }) => [
    items.length
      ? table(label, [{ ...first, cell: opener }, ...others], items, options)
      : empty(ifNone),
    h(
      "div.footer",
      null,
      pager(label, offset, size, total, (to) => setPaging({ selection, offset: to })),
    ),
  ]);
}

const inOrder = (parameters, values) => parameters.map(({ name }) => [name, values[name]]);

function details({ spec }, trial) {
  const list = (heading, entries, format) => {
    const columns = [
      { title: heading, kind: "name", cell: ([name]) => name },
      { title: "Value", kind: "message number", cell: ([, value]) => format(value) },
    ];
    const options = { size: 12, nameOf: ([name]) => name };
    return (
      entries.length > 0 &&
      h(
        "div",
        { key: heading },
        pagedTable(`${heading} of trial ${trial.number}`, columns, entries, options),
      )
    );
  };
  const text = (heading, content) =>
    content && h("div.whole", { key: heading }, h("h3", null, heading), code(content));
  return h(
    "div.details",
    null,
    list("Parameter", inOrder(spec.parameters, trial.parameters), setting),
    list("Metric", Object.entries(trial.metrics ?? {}), String),
    list("Predicted", Object.entries(trial.predicted ?? {}), estimate),
    list(
      "Follower",
      trial.follower ? inOrder(spec.follower.parameters, trial.follower.parameters) : [],
      setting,
    ),
    list("Part", Object.entries(trial.parts ?? {}), number),
    text("Message", trial.message),
    text(
      "Metadata",
      Object.keys(trial.metadata).length > 0 && JSON.stringify(trial.metadata, null, 2),
    ),
  );
}
