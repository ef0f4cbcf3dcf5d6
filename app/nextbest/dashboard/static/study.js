// A study's page: what it reads, and the order of its cards.

import { address, now } from "./api.js";
import { bestCard, followerCard, tasksCard } from "./best.js";
import { h } from "./dom.js";
import { live, read } from "./feeds.js";
import { constraint, count, traits } from "./format.js";
import { frontCard, tradeOffsCard } from "./front.js";
import { graphCard } from "./graph.js";
import { insightCards, insightTools } from "./insights.js";
import { planCard } from "./plan.js";
import { progressCard } from "./progress.js";
import { parametersCard, startCard } from "./setup.js";
import { choice } from "./state.js";
import { tiles } from "./tiles.js";
import { failuresCard, pendingCard, trialsCard } from "./trials.js";
import { alert, badge, link, slimStack, stack, time, when } from "./widgets.js";

// The longest allowed. Asking again would queue another job whenever a result had come meanwhile.
const WAIT_SECONDS = 120;
// After this long with nothing pending, the search is not likely to need the core.
const QUIET_MS = 8000;
const MAX_SHOWN_CONSTRAINTS = 6;

let shownId;

export function studyPage(name, caller) {
  const overview = read("overview", `/dashboard/studies/${name}`, live());
  if (overview.error && !overview.data) return unavailable(name, overview.error);
  return when(overview, ({ summary, has_worker }) => {
    // Another study has taken the name.
    if ((shownId ??= summary.id) !== summary.id) return location.reload();
    const outline = read("outline", `/dashboard/studies/${name}/outline`, "once");
    return [
      heading(summary, outline.data),
      overview.error && alert(`${overview.error.message} The page shows its last answer.`),
      !has_worker &&
        !overview.error &&
        alert("No worker is alive. Asks, plans and insights wait for one."),
      when(outline, (spec) => sections(readStudy(summary, spec, caller, has_worker))),
    ];
  });
}

/** All that the cards are drawn from. */
function readStudy(summary, spec, caller, hasWorker) {
  const api = `/v1/studies/${summary.name}`;
  const views = `/dashboard/studies/${summary.name}`;
  const version = summary.results_version;
  const isBusy = summary.counts.pending > 0 || now() - Date.parse(summary.active_at) < QUIET_MS;
  const wait = hasWorker ? WAIT_SECONDS : 0;
  const report = (kind, query, selection, needsWorker = true) => {
    const url = address(`${api}/${kind}`, { ...query, wait });
    return read(kind, url, version, {
      costly: needsWorker && (isBusy || !hasWorker),
      selection: JSON.stringify(selection),
    });
  };

  const isPareto = summary.objectives.length > 1;
  const isModelled = summary.results > 0 && (summary.noisy || summary.tasks > 0);
  const best = report("best", {}, [], isModelled);
  // Otherwise it catches up in a moment, and saying so would only flicker.
  best.isStale &&= isModelled;
  const [picked] = choice("picked");
  const entries = best.data?.best ?? [];
  const entry = entries.find((each) => (each.task ?? each.trial) === picked) ?? entries[0];
  const [limit] = choice("max changes");
  const planQuery = { max_changes: limit, trial: isPareto ? entry?.trial : null, wait };
  const [metric] = choice("insight metric");
  return {
    summary,
    spec,
    caller,
    api,
    views,
    isPareto,
    best,
    entry,
    planQuery,
    parameterNamed: (name) => spec.parameters.find((each) => each.name === name),
    progress: read("progress", `${views}/progress`, version),
    plan: spec.baseline && entry ? report("plan", planQuery, [limit, picked]) : null,
    insights: hasInsights(summary) ? report("insights", { metric }, [metric]) : null,
  };
}

const hasInsights = (summary) => summary.results >= 3;

function sections(study) {
  const section = (id, title, cards, tools) =>
    h(
      "div.section",
      { id, key: id },
      title && h("header", null, h("p.section-title", null, title), h("div.tools", null, tools)),
      h("div.cards", null, cards),
    );
  const { summary, spec, insights } = study;
  const opening = summary.results ? resultCards(study) : [startCard(study), parametersCard(study)];
  return [
    summary.results > 0 && tiles(study),
    section("results", null, [opening, spec.has_graph && graphCard(study)]),
    insights &&
      section("insights", "What the model has learnt", insightCards(study), insightTools(study)),
    section("activity", "Activity", [pendingCard(study), failuresCard(study), trialsCard(study)]),
  ];
}

/** Arranged by the number of parameters, so that no card stands half empty beside a plot. */
function resultCards(study) {
  const { spec, isPareto } = study;
  const size = spec.parameters.length;
  const front = isPareto && [frontCard(study), tradeOffsCard(study)];
  const progress = progressCard(study);
  const beside =
    spec.tasks?.goal === "per_task" ? tasksCard(study) : spec.baseline && planCard(study);
  if (size <= 6 && !beside && !spec.follower) return [front, bestCard(study, true), progress];
  const chosen = [bestCard(study), spec.follower && followerCard(study)];
  if (size <= 6 && beside) return [front, progress, stack(beside, chosen)];
  return [front, progress, beside, size <= 12 ? slimStack(chosen) : stack(chosen)];
}

function conditions({ constraints, warm_start: earlier }) {
  const limits = constraints.slice(0, MAX_SHOWN_CONSTRAINTS).map(constraint);
  if (constraints.length > limits.length)
    limits.push(`${count(constraints.length - limits.length)} more`);
  const lines = [
    limits.length > 0 && `Constraints: ${limits.join(" · ")}.`,
    earlier && `Warm start from ${earlier}.`,
  ].filter(Boolean);
  return lines.length > 0 && h("p.note", null, lines.join(" "));
}

function heading(summary, spec) {
  const jump = (id, text) => h("a", { href: `#${id}` }, text);
  return h(
    "div.heading",
    null,
    h(
      "div",
      null,
      h("h1", null, summary.name, badge(summary.state)),
      h(
        "p.note",
        null,
        [...traits(summary), summary.algorithm].join(" · "),
        " · active ",
        time(summary.active_at),
      ),
      spec && conditions(spec),
    ),
    h(
      "nav.jumps",
      { "aria-label": "On this page" },
      jump("results", "Results"),
      hasInsights(summary) && jump("insights", "Insights"),
      jump("activity", "Activity"),
    ),
  );
}

function unavailable(name, error) {
  const reason = error.status === 404 ? "There is no study of this name." : error.message;
  return h(
    "div.card.sign-in",
    { key: "unavailable" },
    h("h1", null, name),
    alert(reason),
    link("/", "All studies"),
  );
}
