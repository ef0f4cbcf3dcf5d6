// A study's page: what it reads, and the order of its cards.

import { now } from "./api.js";
import { bestCard, chosenEntry, followerCard, readBest, tasksCard } from "./best.js";
import { h } from "./dom.js";
import { COSTLY, LIGHT, poll, read } from "./feeds.js";
import { constraint, count, guardsOf, traits } from "./format.js";
import { frontCard, tradeOffsCard } from "./front.js";
import { graphCard } from "./graph.js";
import { insightCards, insightTools, readInsights } from "./insights.js";
import { areasCard, mapCard } from "./network.js";
import { planCard, readPlan } from "./plan.js";
import { progressCard } from "./progress.js";
import { runsCard } from "./runs.js";
import { groupsCard, parametersCard, rulesCard, startCard } from "./setup.js";
import { tiles } from "./tiles.js";
import { failuresCard, pendingCard, trialsCard } from "./trials.js";
import { alert, badge, link, slimStack, stack, stateOf, time, when } from "./widgets.js";

// The longest allowed. Asking again would queue another job whenever a result had come meanwhile.
const WAIT_SECONDS = 120;
// After this long with nothing pending, the search is not likely to need the core.
const QUIET_MS = 8000;
const MAX_SHOWN_CONSTRAINTS = 6;

let shownId;

export function studyPage(name, caller) {
  const overview = poll(`/dashboard/studies/${name}`);
  if (overview.error && !overview.data) return unavailable(name, overview.error);
  return when(overview, ({ summary, search, has_worker }) => {
    // Another study has taken the name, or its spec has changed.
    const specId = `${summary.id} ${summary.spec_revision}`;
    if ((shownId ??= specId) !== specId) return location.reload();
    const outline = read("outline", `/dashboard/studies/${name}/outline`, "once");
    return [
      heading(summary, outline.data),
      !has_worker &&
        !overview.error &&
        alert("No worker is alive. Asks, plans and insights wait for one."),
      search.fallbacks > 0 && fallbackAlert(search),
      when(outline, (spec) => sections(readStudy(overview.data, spec, caller))),
    ];
  });
}

function fallbackAlert({ fallbacks, latest_fallback: latest }) {
  const which =
    fallbacks === 1
      ? `Trial ${latest} is a fallback`
      : `${count(fallbacks)} trials are fallbacks, the latest being trial ${latest}`;
  return alert(`${which}: the model could not be fitted. The server's log has the cause.`);
}

/** All that the cards are drawn from. */
function readStudy({ summary, search, has_worker: hasWorker }, spec, caller) {
  const isBusy = summary.counts.pending > 0 || now() - Date.parse(summary.active_at) < QUIET_MS;
  const study = {
    summary,
    search,
    spec,
    caller,
    api: `/v1/studies/${summary.name}`,
    views: `/dashboard/studies/${summary.name}`,
    wait: hasWorker ? WAIT_SECONDS : 0,
    workerRest: isBusy || !hasWorker ? COSTLY : LIGHT,
    isPareto: summary.objectives.length > 1,
    parameterNamed: (name) => spec.parameters.find((each) => each.name === name),
  };
  study.progress = read("progress", `${study.views}/progress`, summary.results_version);
  study.best = readBest(study);
  Object.assign(study, chosenEntry(study));
  study.plan = spec.baseline && study.entry ? readPlan(study) : null;
  study.insights = hasInsights(summary) ? readInsights(study) : null;
  return study;
}

const hasInsights = (summary) => summary.results >= 3;

function sections(study) {
  const section = (id, title, cards, tools, note) =>
    h(
      "div.section",
      { id, key: id },
      title && h("header", null, h("p.section-title", null, title), h("div.tools", null, tools)),
      note && h("p.note", null, note),
      h("div.cards", null, cards),
    );
  const { summary, search, spec, insights } = study;
  const opening = summary.results
    ? [mapCard(study), resultCards(study)]
    : [startCard(study), parametersCard(study), rulesCard(study), groupsCard(study), mapCard(study)];
  return [
    summary.results > 0 && tiles(study),
    section("results", null, [
      opening,
      summary.curves > 0 && runsCard(study),
      spec.has_graph && graphCard(study),
    ]),
    insights &&
      section(
        "insights",
        "What the model has learnt",
        insightCards(study),
        insightTools(study),
        search.model,
      ),
    section("activity", "Activity", [pendingCard(study), failuresCard(study), trialsCard(study)]),
  ];
}

/** Arranged by the number of parameters, so that no card stands half empty beside a plot. */
function resultCards(study) {
  const { spec, isPareto } = study;
  const size = spec.parameters.length;
  const front = isPareto && [frontCard(study), tradeOffsCard(study)];
  const progress = progressCard(study);
  const tasks = spec.tasks?.goal === "per_task" && !isPareto && tasksCard(study);
  const plan = spec.baseline && planCard(study);
  const beside = tasks && plan ? stack(tasks, plan) : tasks || plan;
  const chosen = [bestCard(study), spec.follower && followerCard(study)];
  if (plan && guardsOf(spec).length)
    return [front, beside, areasCard(study), progress, stack(chosen)];
  if (size <= 6 && !beside && !spec.follower) return [front, bestCard(study, true), progress];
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
      h("h1", null, summary.name, badge(stateOf(summary))),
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
