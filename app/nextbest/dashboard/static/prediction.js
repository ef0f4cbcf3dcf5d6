// The model's prediction for a configuration that the user puts together.

import { request } from "./api.js";
import { h } from "./dom.js";
import { estimate, plural, setting } from "./format.js";
import { choice } from "./state.js";
import { action, alert, card, paged, select } from "./widgets.js";

export function predictionCard({ spec, api, entry }) {
  const starts = [
    entry && ["best", "From the best"],
    spec.baseline && ["live", "From the live values"],
  ].filter(Boolean);
  if (!starts.length) return null;
  const [start, setStart] = choice("prediction start", starts[0][0]);
  const [edits, setEdits] = choice("prediction edits", new Map());
  const [task, setTask] = choice("prediction task", spec.tasks?.items[0].name);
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
        class: [edits.has(parameter.name) && "edited", parameter.items && "whole"]
          .filter(Boolean)
          .join(" "),
      },
      h("span", { title: parameter.name }, parameter.name),
      editor(parameter, parameters[parameter.name], (value) =>
        setEdits(new Map(edits).set(parameter.name, value)),
      ),
    );
  const tools = [
    starts.length > 1 && select("Start", starts, start, restart),
    spec.tasks &&
      select(
        "Task",
        spec.tasks.items.map(({ name }) => [name, name]),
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
  const editable = spec.parameters.filter(({ name }) => Object.hasOwn(origin, name));
  return card(
    {
      id: "prediction",
      title: "What if?",
      note: "Change some values, and see what the model expects. No trial is made.",
      tools,
    },
    paged("values to change", editable, { nameOf: ({ name }) => name }, (some) =>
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
    h("span", null, `${name} `, h("b", null, estimate(guess))),
  );
}

function editor(parameter, value, set) {
  if (parameter.items) {
    const itemOf = (text) => parameter.items.find((item) => setting(item) === text.trim()) ?? text;
    return h("input", {
      value: setting(value),
      onchange: ({ target }) => set(target.value.split("→").map(itemOf)),
    });
  }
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
