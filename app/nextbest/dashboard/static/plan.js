// The changes from the live configuration to the best one.

import { address, download } from "./api.js";
import { gainIn } from "./best.js";
import { h } from "./dom.js";
import { refreshNow } from "./feeds.js";
import { brief, change, estimate, number, plural, rounded, setting } from "./format.js";
import { choice } from "./state.js";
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
  when,
} from "./widgets.js";

export function planCard(study) {
  const { summary, api, plan, planQuery } = study;
  const heading = { id: "plan", title: "Change plan" };
  if (!plan) return card(heading, empty("There is a plan once there is a best configuration."));
  const [limit, setLimit] = choice("max changes");
  const onchange = ({ target }) =>
    target.reportValidity() && setLimit(target.value === "" ? null : target.valueAsNumber);
  const limiter = h("input", {
    type: "number",
    min: 0,
    max: summary.parameters,
    placeholder: "all",
    "aria-label": "At most this many changes",
    onchange,
  });
  const file = async () => {
    await download(
      address(`${api}/plan`, { ...planQuery, format: "csv" }),
      `${summary.name}-plan.csv`,
    );
    // The file covers every result so far, and the page should agree with it.
    refreshNow();
  };
  const tools = [
    freshness(plan),
    h("label.inline", null, "At most", limiter),
    action("plan", "Download CSV", file),
  ];
  const show = (data) => [
    data.message && alert(data.message),
    data.changes.length
      ? [outcome(study, data), caveat(study, data), steps(data.changes)]
      : empty(
          data.message
            ? "There is no change to recommend yet."
            : `Nothing ${limit == null ? "so far" : "within that limit"} beats the live configuration.`,
        ),
  ];
  const note = plan.data?.changes.length > 0 && [
    `${plural(plan.data.changes.length, "change")}, in the order to make them.`,
    study.isPareto && `The gains are in ${brief(plan.data.objective)}.`,
  ];
  return card({ ...heading, tools, note }, when(plan, show));
}

/** Each modelled metric before and after, since a gain in one may cost in another. */
function outcome({ summary, spec }, { baseline, result, simulated }) {
  const side = ({ metrics, predicted }, name) => {
    const [told, guess] = [metrics?.[name], predicted?.[name]];
    return guess && (summary.noisy || told == null)
      ? [guess.mean, estimate(guess)]
      : [told, number(told)];
  };
  const line = (name, place) => {
    const [[before, from], [after, to]] = [side(baseline, name), side(result, name)];
    const isKnown = before != null && after != null;
    const objective = summary.objectives[place];
    const isWorse = isKnown && objective && gainIn(objective, after, before) < 0;
    const share = isKnown && ` (${change(after, before)}) `;
    return h(
      "li",
      null,
      `${brief(name)}: ${from} → `,
      h("b", null, to),
      share,
      isWorse && badge("worse", "bad"),
    );
  };
  return h(
    "div.outcome",
    null,
    h("ul", null, spec.metric_columns.map(line)),
    simulated
      ? badge(`Evaluated in trial ${result.trial}`, "good")
      : badge("Predicted only", "warn"),
  );
}

function caveat(study, { simulated, objective }) {
  const lines = [
    !simulated && "No trial has run this configuration. Evaluate it before you make the changes.",
    isDoubtful(study, objective) &&
      "The model has learnt little, so the predicted gains are guesses.",
  ].filter(Boolean);
  return lines.length > 0 && alert(lines.join(" "));
}

function steps(changes) {
  const most = Math.max(...changes.map((each) => each.predicted_total ?? 0));
  const largest = Math.max(...changes.map((each) => Math.abs(each.predicted_total ?? 0)));
  const gain = (value) =>
    (value > 0 ? "+" : "") + rounded(value, largest, changes.length > 20 ? 4 : 3);
  const columns = [
    { title: "Step", kind: "faint", cell: (each) => each.step },
    { title: "Parameter", kind: "name", cell: (each) => each.parameter },
    { title: "Live", kind: "value", cell: (each) => setting(each.live) },
    { title: "New", kind: "value", cell: (each) => h("mark", null, clamped(setting(each.new))) },
    { title: "Predicted gain", kind: "number", cell: (each) => gain(each.predicted_gain) },
    {
      title: "So far",
      kind: "number optional",
      cell: ({ predicted_total: total }) => [
        gain(total),
        most > 0 && meter(total / most, "Share of the gain"),
      ],
    },
  ];
  const numbered = changes.map((each, place) => ({ ...each, step: place + 1 }));
  return pagedTable("the plan", columns, numbered, { size: 10, nameOf: (each) => each.parameter });
}
