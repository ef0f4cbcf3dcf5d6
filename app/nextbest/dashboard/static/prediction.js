// The model's prediction for a configuration that the user puts together.

import { request } from "./api.js";
import { h } from "./dom.js";
import { brief, estimate, plural, setting } from "./format.js";
import { choice } from "./state.js";
import { action, alert, card, clamped, paged, select } from "./widgets.js";

// A parameter with more values is edited as text.
const MAX_OPTIONS = 200;

export function predictionCard({ spec, api, entry, isPareto }) {
  const starts = [
    entry && ["best", isPareto ? "From the chosen" : "From the best"],
    spec.baseline && ["live", "From the live values"],
  ].filter(Boolean);
  if (!starts.length) return null;
  const [start, setStart] = choice("prediction start", starts[0][0]);
  const [edits, setEdits] = choice("prediction edits", new Map());
  const [task, setTask] = choice("prediction task", entry?.task);
  const [answer, setAnswer] = choice("prediction");
  const origin = start === "best" && entry ? entry.parameters : (spec.baseline ?? entry.parameters);
  const parameters = { ...origin, ...Object.fromEntries(edits) };
  const body = JSON.stringify({ parameters, task });
  const predict = async () => {
    try {
      setAnswer({
        body,
        ...(await (await request(`${api}/predict`, { method: "POST", body })).json()),
      });
    } catch (error) {
      setAnswer({ body, fault: error.message });
    }
  };
  const restart = (from) => {
    setStart(from);
    setEdits(new Map());
  };
  const field = (parameter) =>
    h(
      "label",
      {
        key: parameter.name,
        class: [edits.has(parameter.name) && "edited", parameter.items && "whole"],
      },
      clamped(parameter.name),
      editor(parameter, parameters[parameter.name], (value) =>
        setEdits(new Map(edits).set(parameter.name, value)),
      ),
    );
  const tools = [
    starts.length > 1 && select("Start", starts, start, restart),
    spec.tasks &&
      select(
        "Task",
        [[undefined, "Mean over the tasks"], ...spec.tasks.items.map(({ name }) => [name, name])],
        task,
        setTask,
      ),
    edits.size > 0 &&
      h(
        "button",
        { type: "button", onclick: () => restart(start) },
        `Undo ${plural(edits.size, "edit")}`,
      ),
  ];
  return card(
    {
      id: "prediction",
      title: "What if?",
      note: "Change some values, and see what the model expects, ± one standard deviation. No trial is made.",
      tools,
    },
    paged("values to change", spec.parameters, { nameOf: ({ name }) => name }, (some) =>
      h("div.fields", null, some.map(field)),
    ),
    h(
      "div.answer",
      { key: "answer" },
      action("predict", "Predict", predict, { class: "primary" }),
      h("output", null, answer?.body === body && outcome(answer)),
    ),
  );
}

function outcome({ fault, predicted }) {
  if (fault) return alert(fault);
  if (!predicted) return "The model has no prediction yet.";
  return Object.entries(predicted).map(([name, guess]) =>
    h("span", null, `${brief(name)} `, h("b", null, estimate(guess))),
  );
}

function editor(parameter, value, set) {
  const typed = (parse) =>
    h("input", { value: setting(value), onchange: ({ target }) => set(parse(target.value)) });
  // Text that matches nothing is sent as it is, and the server says what is wrong with it.
  const among = (known) => (text) =>
    known.find((each) => setting(each) === text.replace(/[\u2068\u2069]/g, "").trim()) ?? text;
  if (parameter.items) return typed((text) => text.split("→").map(among(parameter.items)));
  if (parameter.values?.length > MAX_OPTIONS) return typed(among(parameter.values));
  if ("low" in parameter) {
    const props = {
      type: "number",
      min: parameter.low,
      max: parameter.high,
      step: parameter.step ?? "any",
    };
    return h("input", {
      ...props,
      value: setting(value),
      onchange: ({ target }) => set(target.valueAsNumber),
    });
  }
  // A live value may lie off the grid.
  const values = new Set([...(parameter.values ?? [false, true]), value]);
  return select(
    parameter.name,
    [...values].map((each) => [each, setting(each)]),
    value,
    set,
  );
}
