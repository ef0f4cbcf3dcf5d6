// The changes from the live configuration to the best one.

import { address, download } from "./api.js";
import { gainIn, taskChooser, trialsOf } from "./best.js";
import { h } from "./dom.js";
import { LIGHT, read, refreshNow } from "./feeds.js";
import {
  brief,
  change,
  count,
  estimate,
  hasCosts,
  isSame,
  number,
  ownChanges,
  plural,
  rounded,
  signed,
} from "./format.js";
import { changeTexts } from "./map-layers.js";
import { notify } from "./notices.js";
import { quoted } from "./shell.js";
import {
  protectsText,
  stageChooser,
  stageLabel,
  stagesTable,
  uncheckedStages,
  wantedStages,
} from "./stages.js";
import { lastingChoice } from "./state.js";
import { isDoubtful } from "./trust.js";
import {
  action,
  alert,
  badge,
  card,
  clamped,
  empty,
  freshness,
  meter,
  pagedTable,
  valueText,
  when,
} from "./widgets.js";

const BAD_LIMIT = "“At most” takes a whole number of changes, or nothing for all.";
const BAD_BUDGET = "“Budget” takes a number, or nothing for no limit.";
const NOT_RUN = "There is a plan once a trial has run the chosen configuration.";

/** A feed, with its `query`, its `limit`, and whether it was made for an earlier best: `isOutrun`. */
export function readPlan({ spec, api, best, entry, wait, workerRest, isPareto }) {
  const text = lastingChoice("max_changes")[0].trim();
  const [form, message] = hasCosts(spec)
    ? [/^(\d{1,9}(\.\d+)?)?$/, BAD_BUDGET]
    : [/^\d{0,9}$/, BAD_LIMIT];
  if (!form.test(text)) return { error: { message }, isLimitWrong: true };
  const limit = text === "" ? null : Number(text);
  const trial = isPareto ? trialsOf(entry)[0] : null;
  if (trial === undefined) return { error: { message: NOT_RUN }, limit };
  const stages = wantedStages();
  const query = { max_changes: limit, stages, trial, task: entry.task, wait };
  const isOutrun = ({ data, basis }) => Boolean(data) && !isSame(basis.target, entry.parameters);
  // An earlier gain is still one. "No gain", or the way to another point, would now be untrue.
  const isVoid = (feed) => isOutrun(feed) && (isPareto || !feed.data.changes.length);
  const rest = (feed) => {
    if (isVoid(feed)) return LIGHT;
    return isOutrun(feed) ? { ...workerRest, least: 0 } : workerRest;
  };
  // It follows `best`, so that it is known which best it was made for.
  const plan = read("plan", address(`${api}/plan`, query), best.basis.version, {
    rest,
    selection: JSON.stringify([limit, stages, entry.task, isPareto && lastingChoice("chosen")[0]]),
    basis: { results: best.basis.results, target: entry.parameters },
    isExact: true,
  });
  if (isVoid(plan)) return { error: plan.error, query, limit };
  const isStale = Boolean(plan.data) && (plan.isStale || best.isStale);
  return { ...plan, isStale, isOutrun: isOutrun(plan), query, limit };
}

export function planCard(study) {
  const { summary, spec, api, plan } = study;
  const isBudget = hasCosts(spec);
  const [text, setText] = lastingChoice("max_changes");
  const limiter = h("input", {
    inputmode: isBudget ? "decimal" : "numeric",
    value: text,
    placeholder: "all",
    "aria-label": isBudget ? "Budget for the changes" : "At most this many changes",
    "aria-invalid": plan?.isLimitWrong && "true",
    onchange: ({ target }) => setText(target.value),
  });
  const file = async () => {
    if (!plan.query) throw plan.error;
    await download(
      address(`${api}/plan`, { ...plan.query, format: "csv" }),
      `${summary.name}-plan.csv`,
    );
    // The file covers every result so far, and the page should agree with it.
    refreshNow();
    if (plan.isStale)
      notify({ text: "The file has newer results than the page had. Check the plan again." });
  };
  const tools = [
    plan && freshness(plan),
    taskChooser(study, "Task of the plan"),
    h("label.inline", null, isBudget ? "Budget" : "At most", limiter),
    stageChooser(),
    plan && action("plan", "Download CSV", file),
  ];
  const heading = { id: "plan", title: "Change plan", tools };
  if (!plan) return card(heading, empty("There is a plan once there is a best configuration."));
  const reach = plan.limit == null ? "so far" : "within that limit";
  const show = (data) => [
    data.message && alert(data.message),
    data.changes.length
      ? [
          outcome(study, data),
          caveat(study, data),
          data.stages && stagesTable(study, data),
          steps(data),
          totals(data),
          signOff(summary, plan.query),
        ]
      : !data.message && empty(`Nothing ${reach} beats the live configuration.`),
  ];
  const changes = plan.data?.changes ?? [];
  const note = changes.length > 0 && [
    `${plural(ownChanges(changes).length, "change")}, in the order to make them.`,
    changes.at(-1).step < changes.length && "Make those that share a step together.",
    changes.some(isProtective) && "Never skip one that protects a limit.",
    plan.data.stages?.length > 1 && "To roll back, undo the last stage first.",
    plan.data.result.trials && "The figures are weighted means over the tasks.",
    study.isPareto && `The gains are in ${brief(plan.data.objective)}.`,
    plan.isOutrun && `It is for the best of the first ${count(plan.basis.results)} results.`,
  ];
  return card({ ...heading, note }, when(plan, show));
}

/**
 * A metric with the live configuration and with the plan, each as a number and as text, or null.
 * Both are results or both are predictions: the difference of one from the other is no gain.
 */
export function beforeAndAfter({ baseline, result }, name, prefersModel) {
  const both = (field) => {
    const values = [baseline, result].map((side) => side[field]?.[name]);
    return values.every((value) => value != null) && values;
  };
  const [told, guesses] = [both("metrics"), both("predicted")];
  if (guesses && (prefersModel || !told)) {
    const [before, after] = guesses.map(({ mean }) => mean);
    return { before, after, texts: guesses.map(estimate), isPredicted: true };
  }
  return told ? { before: told[0], after: told[1], texts: told.map((each) => number(each)) } : null;
}

/** Each modelled metric, since a gain in one may cost in another. */
function outcome(study, plan) {
  const { simulated, result, message } = plan;
  const line = (name, place) => {
    const sides = beforeAndAfter(plan, name, study.summary.noisy);
    if (!sides)
      return h("li", null, `${brief(name)}: `, h("b", null, number(result.metrics?.[name])));
    const { before, after, texts } = sides;
    const objective = study.summary.objectives[place];
    // A result that is in doubt can be far from what the steps add up to.
    const guess = message && !sides.isPredicted && beforeAndAfter(plan, name, true);
    return h(
      "li",
      null,
      `${brief(name)}: ${texts[0]} → `,
      h("b", null, texts[1]),
      ` (${change(after, before)}) `,
      objective && gainIn(objective, after, before) < 0 && badge("worse", "bad"),
      guess?.isPredicted &&
        h(
          "small",
          null,
          `Predicted: ${guess.texts.join(" → ")} (${change(guess.after, guess.before)})`,
        ),
    );
  };
  return h(
    "div.outcome",
    null,
    h("ul", null, study.spec.metric_columns.map(line)),
    simulated
      ? badge(
          `Evaluated ${result.trials ? "on every task" : `in trial ${result.trial}`}`,
          uncheckedStages(plan).length ? "plain" : "good",
        )
      : badge("Predicted only", "warn"),
  );
}

function caveat(study, plan) {
  const { simulated, objective, result } = plan;
  const unchecked = uncheckedStages(plan).length;
  const where = result.trials ? " on every task" : result.task == null ? "" : " on this task";
  const lines = [
    !simulated &&
      `${where ? `This configuration has not run${where}` : "No trial has run this configuration"}. Evaluate it before you make the changes.`,
    simulated &&
      unchecked > 0 &&
      `${count(unchecked)} of the stages ${unchecked > 1 ? "are" : "is"} only predicted, and may not be safe to stop at.`,
    isDoubtful(study, objective) &&
      "Trust in the model is low, so the predicted gains are guesses.",
  ].filter(Boolean);
  return lines.length > 0 && alert(lines.join(" "));
}

function totals({ gain, predicted_gain: predicted }) {
  const gains = Object.entries({ simulated: gain, predicted })
    .filter(([, value]) => value != null)
    .map(([kind, value]) => `${signed(value, 4)} ${kind}`);
  return gains.length > 0 && h("p.note.totals", null, `Total gain: ${gains.join(", ")}.`);
}

function signOff({ name }, { max_changes: limit, stages, trial, task }) {
  const options = Object.entries({ "max-changes": limit, stages, trial, task })
    .filter(([, value]) => value != null)
    .map(([option, value]) => `--${option}=${quoted(String(value))}`);
  const command = ["nextbest plan", name, ...options, "--output plan.html"].join(" ");
  return h("p.note.sign-off", null, "To sign it: ", h("code", null, command));
}

const marked = (value) => h("mark", null, valueText(value));

const isProtective = ({ protects }) => protects?.length > 0;

function steps(plan) {
  const { changes, stages } = plan;
  const most = Math.max(...changes.map((each) => each.predicted_total ?? 0));
  const largest = Math.max(...changes.map((each) => Math.abs(each.predicted_total ?? 0)));
  const gain = (value) =>
    (value > 0 ? "+" : "") + rounded(value, largest, changes.length > 20 ? 4 : 3);
  const lastOfStep = new Map(changes.map((each) => [each.step, each]));
  const endsStep = (each) => lastOfStep.get(each.step) === each;
  const columns = [
    stages && { title: "Stage", cell: (each) => stageLabel(each.stage, plan) },
    { title: "Step", kind: "faint", cell: (each) => each.step },
    {
      title: "Parameter",
      kind: "name",
      cell: (each) => [clamped(each.parameter), isProtective(each) && protectsText(each)],
    },
    { title: "Live", kind: "value", cell: (each) => changeTexts(each, valueText)[0] },
    { title: "New", kind: "value", cell: (each) => changeTexts(each, marked)[1] },
    changes.some(({ turn }) => turn) && {
      title: "Turn",
      kind: "number",
      cell: ({ turn }) => (turn ? signed(turn, 6) : ""),
    },
    {
      title: "Predicted gain",
      kind: "number",
      cell: (each) =>
        endsStep(each) ? gain(each.predicted_gain) : h("span.faint", null, "with the next"),
    },
    !stages && {
      title: "So far",
      kind: "number optional",
      cell: (each) =>
        endsStep(each)
          ? [
              gain(each.predicted_total),
              most > 0 && meter(each.predicted_total / most, "Share of the gain"),
            ]
          : "",
    },
  ];
  return pagedTable("the plan", columns, changes, { size: 10, nameOf: (each) => each.parameter });
}
