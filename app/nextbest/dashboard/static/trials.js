// The trials: those under way, those that went wrong, and the table of all.

import { address, download, now, request } from "./api.js";
import { trialsOf } from "./best.js";
import { h } from "./dom.js";
import { refreshNow } from "./feeds.js";
import { brief, count, duration, number, plural, valueIn } from "./format.js";
import { amendRow, listing } from "./listing.js";
import { notify } from "./notices.js";
import { choice } from "./state.js";
import { action, badge, card, select, time, valueText } from "./widgets.js";

const SHORT_PAGE = 5;
const PAGE = 20;
const FINISHED = ["complete", "failed", "infeasible", "stopped"];

const taskColumn = ({ spec }) =>
  spec.tasks && { title: "Task", sort: "task", kind: "setting", cell: (row) => row.task };
const WORKER = { title: "Worker", sort: "worker", kind: "setting", cell: (row) => row.worker };

let hasHadPending = false;

export function pendingCard(study) {
  // Once there, it stays. Coming and going with each trial would shake the page.
  hasHadPending ||= study.summary.counts.pending > 0;
  if (!hasHadPending) return null;
  const lease = ({ expires_at: end }) =>
    end ? `${duration(Date.parse(end) - now())} left` : "never expires";
  const columns = [
    { title: "Trial" },
    taskColumn(study),
    WORKER,
    { title: "Created", kind: "number", cell: (row) => time(row.created_at) },
    { title: "Lease", kind: "number", cell: lease },
  ];
  const rows = listing(
    study,
    "pending trials",
    { only: "pending", descending: false },
    SHORT_PAGE,
    columns,
    "None just now.",
  );
  return card(
    {
      id: "pending",
      title: "Pending",
      tools: badge(count(study.summary.counts.pending), "pending"),
    },
    rows,
  );
}

export function failuresCard(study) {
  const { failed, infeasible, expired } = study.summary.counts;
  const total = failed + infeasible + expired;
  if (!total) return null;
  const columns = [
    { title: "Trial" },
    { title: "Status", cell: (row) => badge(row.status) },
    {
      title: "What happened",
      kind: "message",
      cell: (row) => [
        row.status === "expired" ? whyExpired(row) : row.message,
        h("small", null, row.worker && [brief(row.worker, 60), " · "], time(endOf(row))),
      ],
    },
  ];
  const rows = listing(study, "failures", { only: "without_result" }, SHORT_PAGE, columns, "None.");
  return card({ id: "failures", title: "Failures", tools: badge(count(total), "failed") }, rows);
}

const whyExpired = (row) =>
  row.released ? "Its worker gave it back." : "Its lease ran out before a result came.";

const endOf = (row) => (row.status === "expired" ? row.expires_at : row.finished_at);

export function trialsCard(study) {
  const { summary, spec, api } = study;
  const [only, setOnly] = choice("trial filter", "all");
  const [order, setOrder] = choice("trial order", { sort: "number", descending: true });
  const leaders = new Set(study.best.data?.best.flatMap(trialsOf));
  const sortable = (column) => {
    if (!column?.sort) return column;
    const isSorted = order.sort === column.sort;
    const onclick = () =>
      setOrder({ sort: column.sort, descending: isSorted ? !order.descending : !column.startsLow });
    const sorted = isSorted && (order.descending ? "descending" : "ascending");
    return {
      ...column,
      sorted,
      title: h("button.sorter", { type: "button", title: column.title, onclick }, column.title),
    };
  };
  const badges = (row) => [
    statusBadge(row, leaders, study.isPareto),
    row.corrected && [" ", badge("corrected")],
  ];
  const columns = [
    { title: "Trial", sort: "number" },
    { title: "Status", sort: "status", cell: badges },
    taskColumn(study),
    ...spec.metric_columns.map((name, place) => ({
      title: name,
      sort: `metric.${place}`,
      kind: "number result",
      cell: (row) => number(row.metrics[place]),
      startsLow: summary.objectives[place]?.direction === "minimize",
    })),
    spec.follower && {
      title: "Follower",
      kind: "number",
      cell: (row) => number(row.follower_value),
    },
    ...spec.parameter_columns.map((name, place) => ({
      title: study.parameterNamed(name) ? name : `${name} (removed)`,
      sort: `parameter.${place}`,
      kind: "number setting",
      cell: (row) => valueText(valueIn(row.parameters, name)),
    })),
    {
      title: "Origin",
      sort: "origin",
      kind: "faint",
      cell: ({ origin }) => (origin === "fallback" ? badge(origin, "warn") : origin),
    },
    WORKER,
    {
      title: "Finished",
      sort: "finished_at",
      kind: "number faint",
      cell: (row) => time(row.finished_at),
    },
    study.caller.role === "admin" && {
      title: h("span.unseen", null, "Action"),
      kind: "number pinned",
      cell: (row) => excludeButton(api, row),
    },
  ];
  const statuses = Object.entries(summary.counts).filter(
    ([status, trials]) => trials || status === only,
  );
  const filters = [
    ["all", "All trials"],
    ...statuses.map(([status, trials]) => [status, `${status} (${count(trials)})`]),
    ["excluded", "excluded"],
    ...(summary.spec_revision > 1 ? [["outside", "outside the space"]] : []),
  ];
  const status = only in summary.counts ? only : null;
  const tools = [
    select("Show", filters, only, setOnly),
    action("trials", status || only === "all" ? "Download CSV" : "Download all as CSV", () =>
      download(address(`${api}/trials`, { status, format: "csv" }), `${summary.name}.csv`),
    ),
  ];
  const ifNone = only === "all" ? "No trials yet." : "No such trials.";
  return card(
    { id: "trials", title: "Trials", tools, wide: true },
    listing(study, "trials", { only, ...order }, PAGE, columns.map(sortable), ifNone),
  );
}

function statusBadge(row, leaders, isPareto) {
  if (row.excluded) return badge("excluded");
  if (row.outside) return badge(`${row.status}, outside`, "warn");
  if (row.status === "complete" && row.metrics.includes(null))
    return badge("lacks a metric", "warn");
  if (row.broken_guards) return badge(`breaks ${plural(row.broken_guards, "guard")}`, "warn");
  if (row.breaks_constraint) return badge("breaks a constraint", "warn");
  if (leaders.has(row.number)) return badge(isPareto ? "on the front" : "best", "good");
  return badge(row.status);
}

function excludeButton(api, row) {
  if (!FINISHED.includes(row.status)) return "";
  const verb = row.excluded ? "Restore" : "Exclude";
  const title = row.excluded
    ? "Count this result again"
    : "Take this result out of the model and the best. It can be restored.";
  return action(row.id, verb, () => setExcluded(api, row, !row.excluded), {
    class: "quiet",
    title,
    "aria-label": `${verb} trial ${row.number}`,
  });
}

async function setExcluded(api, row, excluded) {
  await request(`${api}/trials/${row.id}`, { method: "PATCH", body: JSON.stringify({ excluded }) });
  amendRow(row.id, { excluded });
  notify({
    text: `Trial ${row.number} ${excluded ? "is excluded" : "counts again"}.`,
    undo: () => setExcluded(api, row, !excluded),
  });
  refreshNow();
}
