// The parts that every page is built of.

import { PREFIX } from "./api.js";
import { h } from "./dom.js";
import { refreshNow } from "./feeds.js";
import { NOTHING, ago, count, setting } from "./format.js";
import { attempt } from "./notices.js";
import { choice } from "./state.js";

// With more, a pager offers to go to any page.
const MAX_STEPPED_PAGES = 5;

/** `note` is a sentence, or a list of them in which false ones are left out. */
export function card({ id, title, note, tools, wide }, ...content) {
  const sentences = [note].flat().filter(Boolean).join(" ");
  return h(
    "section.card",
    { id, key: id, class: wide && "wide", "aria-labelledby": `${id}-title` },
    h("header", null, h("h2", { id: `${id}-title` }, title), h("div.tools", null, tools)),
    sentences !== "" && h("p.note", { key: "note" }, sentences),
    content,
  );
}

/** Short cards, one above the other, to stand beside a tall one. */
export const stack = (...cards) => h("div.stack", null, cards);

/** The same, where they need little width. */
export const slimStack = (...cards) => h("div.stack.slim", null, cards);

export const badge = (text, tone = text) => h("span.badge", { "data-tone": tone }, text);

/** A study that someone has closed says so, even once it is finished. */
export const stateOf = ({ state, finished }) => (state === "open" && finished ? "finished" : state);

export const empty = (...text) => h("p.empty", null, text);

export const alert = (...content) => h("p.alert", { key: "alert", role: "alert" }, content);

export const code = (text) => h("pre", { tabindex: 0 }, text);

export const link = (path, content, props) => h("a", { href: PREFIX + path, ...props }, content);

/** A user's text, cut after a few lines. Its tooltip has the whole. */
export const clamped = (text) => h("span.clamped", { title: text }, text);

/** A parameter's value. A number that is cut or broken would be read as another. */
export const valueText = (value) =>
  typeof value === "number" ? h("span.unbroken", null, setting(value)) : clamped(setting(value));

export const time = (moment) =>
  moment
    ? h("time", { datetime: moment, title: new Date(moment).toLocaleString() }, ago(moment))
    : NOTHING;

export const meter = (share, label) =>
  h("progress", { max: 1, value: share || 0, "aria-label": label });

/** What `show` makes of a feed's data, or else why there is none yet. */
export function when(feed, show) {
  if (feed.data !== undefined) return show(feed.data);
  return feed.error ? empty(feed.error.message) : h("p.empty.loading", null, "Loading…");
}

/** Says that what a worker computed lags behind, and offers to catch up. */
export function freshness(feed) {
  if (!feed.isStale) return null;
  const title =
    feed.error?.message ?? "While trials are running, this is computed only now and then.";
  const label = feed.isLoading ? "Updating…" : "Out of date: update";
  const props = { key: "freshness", type: "button", title, onclick: refreshNow };
  return h("button.freshness", props, label);
}

/** A button for something that takes time and may be refused. */
export function action(key, label, perform, props) {
  const [isBusy, setBusy] = choice(`busy ${key}`, false);
  const onclick = async ({ detail: clicks }) => {
    if (isBusy || clicks > 1) return;
    setBusy(true);
    await attempt(perform);
    setBusy(false);
  };
  // Not `disabled`, which would drop the focus.
  return h(
    "button",
    { key, type: "button", onclick, "aria-disabled": String(isBusy), ...props },
    label,
  );
}

/** `options` are pairs of a value and its text. */
export function select(label, options, value, set) {
  const place = options.findIndex(([each]) => each === value);
  const onchange = (event) => set(options[event.target.selectedIndex][0]);
  return h(
    "select",
    { key: label, "aria-label": label, value: String(place), onchange },
    options.map(([, text], index) => h("option", { value: String(index) }, text)),
  );
}

export function searchBox(label, value, set) {
  const oninput = (event) => set(event.target.value);
  return h("input", {
    key: label,
    type: "search",
    placeholder: label,
    "aria-label": label,
    value,
    oninput,
  });
}

/** Each column has `title`, `cell(item)`, and perhaps `kind` (a class) and `sorted`. False ones are left out. */
export function table(label, allColumns, items, { keyOf, classOf, below } = {}) {
  const columns = allColumns.filter(Boolean);
  const heads = columns.map(({ title, kind, sorted }) =>
    h("th", { scope: "col", class: kind, "aria-sort": sorted }, title),
  );
  const rows = items.map((item) => {
    const key = keyOf?.(item);
    const cells = columns.map(({ cell, kind }) => tableCell(kind, cell(item) ?? NOTHING));
    const more = below?.(item);
    return [
      h("tr", { key, class: classOf?.(item) }, cells),
      more && h("tr.below", { key: `below ${key}` }, h("td", { colspan: columns.length }, more)),
    ];
  });
  return h(
    "div.scroller",
    { key: label },
    h(
      "table",
      { "aria-label": label },
      h("thead", null, h("tr", null, heads)),
      h("tbody", null, rows),
    ),
  );
}

/** These kinds hold users' text, which may be of any length. */
function tableCell(kind = "", content) {
  const isText = typeof content === "string" && /name|value|setting/.test(kind);
  return h("td", { class: kind }, isText ? clamped(content) : content);
}

export function pager(label, offset, size, total, setOffset) {
  if (total <= size && !offset) return null;
  const pages = Math.max(1, Math.ceil(total / size));
  const within = (to) => Math.min(Math.max(to, 0), (pages - 1) * size);
  const jump = h("input", {
    type: "number",
    min: 1,
    max: pages,
    value: offset / size + 1,
    "aria-label": "Page number",
    onchange: ({ target }) => {
      const to = within((Math.round(target.valueAsNumber) - 1) * size);
      if (!Number.isNaN(to)) setOffset(to);
      target.value = (Number.isNaN(to) ? offset : to) / size + 1;
    },
  });
  const step = (text, name, to) => {
    const target = within(to);
    const props = { "aria-label": name, "aria-disabled": String(target === offset) };
    return h("button", { type: "button", onclick: () => setOffset(target), ...props }, text);
  };
  const range = `${count(Math.min(offset + 1, total))}–${count(Math.min(offset + size, total))}`;
  return h(
    "nav.pager",
    { "aria-label": `Pages of ${label}` },
    h("span", null, `${range} of ${count(total)}`),
    step("«", "First page", 0),
    step("‹", "Previous page", offset - size),
    pages > MAX_STEPPED_PAGES && jump,
    step("›", "Next page", offset + size),
    step("»", "Last page", Infinity),
  );
}

/** Pages through items that are all at hand. With `nameOf`, a long list can be searched. */
export function paged(label, items, { size = 12, nameOf }, show) {
  const [{ offset, search }, set] = choice(`page of ${label}`, { offset: 0, search: "" });
  const wanted = search.toLowerCase();
  const found = wanted
    ? items.filter((item) => nameOf(item).toLowerCase().includes(wanted))
    : items;
  const start = offset < found.length ? offset : 0;
  const canSearch = nameOf && (items.length > 2 * size || search !== "");
  const controls = [
    canSearch && searchBox("Find by name", search, (text) => set({ offset: 0, search: text })),
    pager(label, start, size, found.length, (to) => set({ offset: to, search })),
  ];
  return [
    found.length ? show(found.slice(start, start + size)) : empty("No name contains that."),
    controls.some(Boolean) && h("div.footer", { key: `controls of ${label}` }, controls),
  ];
}

export function pagedTable(label, columns, items, options = {}) {
  return paged(label, items, options, (some) => table(label, columns, some, options));
}
