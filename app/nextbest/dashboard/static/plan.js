// The changes from the live configuration to the best one.

import { address, download } from "./api.js";
import { h } from "./dom.js";
import { hurry } from "./feeds.js";
import { plural, rounded, setting, signed } from "./format.js";
import { choice } from "./state.js";
import { action, card, empty, freshness, meter, pagedTable, when } from "./widgets.js";

export function planCard({ summary, api, plan, planQuery }) {
  const [limit, setLimit] = choice("max changes");
  const onchange = ({ target }) =>
    target.reportValidity() && setLimit(target.value === "" ? null : target.valueAsNumber);
  const file = async () => {
    await download(
      address(`${api}/plan`, { ...planQuery, format: "csv", wait: 120 }),
      `${summary.name}-plan.csv`,
    );
    // The file covers every result so far, and the page should agree with it.
    hurry();
  };
  const tools = plan && [
    freshness(plan),
    h(
      "label.inline",
      null,
      "At most",
      h("input", {
        type: "number",
        min: 0,
        max: summary.parameters,
        placeholder: "all",
        "aria-label": "At most this many changes",
        onchange,
      }),
    ),
    action("plan", "Download CSV", file),
  ];
  const show = ({ changes, message }) =>
    changes.length
      ? steps(changes)
      : empty(
          message ??
            `Nothing ${limit == null ? "so far" : "within that limit"} beats the live configuration.`,
        );
  const note = plan?.data?.changes.length > 0 && outcome(plan.data);
  return card(
    { id: "plan", title: "Change plan", tools, note },
    plan ? when(plan, show) : empty("There is a plan once there is a feasible result."),
  );
}

function outcome({ changes, objective, simulated, gain, predicted_gain: predicted, result }) {
  const opening = `${plural(changes.length, "change")}${result.trial == null ? "" : ` towards trial ${result.trial}`}, in the order to make them.`;
  if (simulated && gain != null)
    return `${opening} Simulated gain in ${objective}: ${signed(gain)}.`;
  const guess = predicted == null ? "" : ` Predicted gain in ${objective}: ${signed(predicted)}.`;
  return opening + guess + (simulated ? "" : " This configuration has not been simulated.");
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
    { title: "New", kind: "value", cell: (each) => h("mark", null, setting(each.new)) },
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
