// The list of studies.

import { SERVER, address } from "./api.js";
import { h } from "./dom.js";
import { live, read } from "./feeds.js";
import { NOTHING, change, count, number, plural, standing, traits } from "./format.js";
import { choice } from "./state.js";
import {
  alert,
  badge,
  code,
  empty,
  link,
  meter,
  pager,
  searchBox,
  table,
  time,
  when,
} from "./widgets.js";

const PAGE = 25;

const COLUMNS = [
  { title: "Study", cell: nameCell },
  { title: "Progress", cell: progressCell },
  { title: "Best result", kind: "number", cell: bestCell },
  { title: "Last activity", kind: "number", cell: (study) => time(study.active_at) },
];

export function studiesPage(caller) {
  const [{ search, offset }, set] = choice("studies", { search: "", offset: 0 });
  const feed = read(
    "studies",
    address("/dashboard/studies", { search, offset, limit: PAGE }),
    live(),
  );
  const isNew = feed.data?.total === 0 && feed.data.search === "";
  const list = ({ items, total }) => [
    items.length
      ? table("Studies", COLUMNS, items, { keyOf: (study) => study.id })
      : empty("No name contains that."),
    h(
      "div.footer",
      null,
      pager("studies", offset, PAGE, total, (to) => set({ search, offset: to })),
    ),
  ];
  return [
    h(
      "div.heading",
      null,
      h("h1", null, "Studies"),
      !isNew && searchBox("Find a study", search, (text) => set({ search: text, offset: 0 })),
    ),
    feed.data && feed.error && alert(feed.error.message),
    isNew ? firstSteps(caller) : h("div.card", null, when(feed, list)),
  ];
}

function nameCell(study) {
  return [
    link(`/studies/${study.name}`, study.name, { class: "strong" }),
    study.state === "closed" && badge("closed"),
    h("small", null, traits(study).join(" · ")),
  ];
}

function progressCell(study) {
  const { results, budget, spent } = study;
  return [
    plural(results, "result"),
    budget != null && meter(spent / budget, "Budget spent"),
    h("small", null, standing(study)),
  ];
}

function bestCell({ tasks, leaders, noisy, objectives: [{ best, baseline }, ...others] }) {
  if (tasks) return h("small", null, "see the study");
  if (!leaders) return NOTHING;
  if (others.length)
    return [h("span.strong", null, count(leaders)), h("small", null, "on the Pareto front")];
  const note = noisy
    ? "noisy, so partly luck"
    : baseline != null && `${change(best, baseline)} on the baseline`;
  return [h("span.strong", null, number(best)), h("small", null, note)];
}

function firstSteps(caller) {
  if (caller.role !== "admin")
    return h("div.card", null, empty("This token covers no study yet. An admin can create one."));
  const script = `from nextbest_client import Client, ordinal

with Client("${SERVER}") as client:
    study = client.create_study(
        "first",
        [ordinal(cell, [2, 4, 6, 8, 10]) for cell in ("N1", "N2", "N3")],
        objectives={"reward": "maximize"},
    )
    # Put your simulator in place of this function.
    study.optimize(lambda tilts: -sum((t - 6) ** 2 for t in tilts.values()), trials=20)`;
  return h(
    "div.card.first-steps",
    { key: "first steps" },
    h("h2", null, "No studies yet"),
    h(
      "p",
      null,
      "Run this in Python, and watch one appear here.",
      caller.name && " It needs your token in NEXTBEST_TOKEN.",
    ),
    code(script),
    h("p", null, "Or start from a table of cells:"),
    code(`nextbest create --url ${SERVER} --name north --cells cells.csv --maximize reward`),
    h("p", null, "From any other language, use the ", link("/docs", "HTTP API"), "."),
  );
}
