// The list of studies.

import { address } from "./api.js";
import { h } from "./dom.js";
import { poll } from "./feeds.js";
import { NOTHING, change, count, number, plural, standing, traits } from "./format.js";
import { firstSteps } from "./setup.js";
import { choice } from "./state.js";
import {
  badge,
  empty,
  link,
  meter,
  pager,
  searchBox,
  stateOf,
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
  const feed = poll(address("/dashboard/studies", { search, offset, limit: PAGE }));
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
    isNew ? firstSteps(caller) : h("div.card", null, when(feed, list)),
  ];
}

function nameCell(study) {
  return [
    link(`/studies/${study.name}`, study.name, { class: "strong" }),
    stateOf(study) !== "open" && badge(stateOf(study)),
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
  if (tasks && !leaders) return h("small", null, "see the study");
  if (!leaders) return NOTHING;
  if (others.length)
    return [h("span.strong", null, count(leaders)), h("small", null, "on the Pareto front")];
  const note = noisy
    ? "noisy, so partly luck"
    : baseline != null && `${change(best, baseline)} on the baseline`;
  return [h("span.strong", null, number(best)), h("small", null, note)];
}
