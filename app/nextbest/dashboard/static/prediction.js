// The model's prediction for a configuration that the user puts together.

import { h } from "./dom.js";
import { read, refreshNow } from "./feeds.js";
import { activeIn, field } from "./fields.js";
import { brief, estimate, plural, valueIn } from "./format.js";
import { choice } from "./state.js";
import { alert, card, clamped, freshness, paged, select } from "./widgets.js";

const UNSET = { text: "", fault: "It is now active, and needs a value" };

export function predictionCard(study) {
  const { spec, entry, isPareto } = study;
  const starts = [
    entry && ["best", isPareto ? "From the chosen" : "From the best"],
    spec.baseline && ["live", "From the live values"],
  ].filter(Boolean);
  if (!starts.length) return null;
  const [start, setStart] = choice("prediction start", starts[0][0]);
  const [edits, setEdits] = choice("prediction edits", new Map());
  const [task, setTask] = choice("prediction task", spec.tasks?.target ?? entry?.task);
  const [asked, setAsked] = choice("prediction asked");
  const origin = start === "best" && entry ? entry.parameters : (spec.baseline ?? entry.parameters);
  const question = JSON.stringify([start, task, [...edits]]);
  const editOf = (name) => {
    const value = [origin, spec.baseline]
      .map((values) => valueIn(values, name))
      .find((each) => each !== undefined);
    return edits.get(name) ?? (value === undefined ? UNSET : { value });
  };
  const active = activeIn(spec.parameters, (name) => editOf(name).value);
  const wrong = active.map(({ name }) => name).filter((name) => editOf(name).fault);
  const parameters = Object.fromEntries(active.map(({ name }) => [name, editOf(name).value]));
  const answer =
    asked === question && !wrong.length ? prediction(study, parameters, task, question) : null;
  const onsubmit = (event) => {
    event.preventDefault();
    setAsked(question);
    if (answer?.isStale || answer?.error) refreshNow();
  };
  const restart = (from) => {
    setStart(from);
    setEdits(new Map());
  };
  const labelled = (parameter) => {
    const { name } = parameter;
    const edit = editOf(name);
    return h(
      "label",
      { key: name, class: [edits.has(name) && "edited", parameter.items && "whole"] },
      clamped(name),
      field({ ...parameter, live: valueIn(spec.baseline, name) }, edit, (next) =>
        setEdits(new Map(edits).set(name, next)),
      ),
      h("small", null, edit.fault),
    );
  };
  const tools = [
    answer && freshness(answer),
    starts.length > 1 && select("Start", starts, start, restart),
    spec.tasks &&
      select(
        "Task",
        [
          ...(spec.tasks.target ? [] : [[undefined, "Mean over the tasks"]]),
          ...spec.tasks.items.map(({ name }) => [name, name]),
        ],
        task,
        setTask,
      ),
  ];
  const refusal =
    asked === question &&
    wrong.length > 0 &&
    alert(`Correct ${wrong.map((name) => brief(name)).join(", ")} first.`);
  return card(
    {
      id: "prediction",
      title: "What if?",
      note: "Change some values, and see what the model expects, ± one standard deviation. No trial is made.",
      tools,
    },
    h(
      "form.stacked",
      { onsubmit },
      paged("values to change", active, { nameOf: ({ name }) => name }, (some) =>
        h("div.fields", null, some.map(labelled)),
      ),
      h(
        "div.answer",
        { key: "answer" },
        h("button.primary", { type: "submit" }, "Predict"),
        edits.size > 0 &&
          h(
            "button",
            { type: "button", onclick: () => restart(start) },
            `Undo ${plural(edits.size, "edit")}`,
          ),
        h("output", null, answer ? outcome(answer) : refusal),
      ),
    ),
  );
}

/** Asked again for new results. One for other values than the fields show is never given. */
function prediction({ summary, api, workerRest }, parameters, task, question) {
  return read("prediction", `${api}/predict`, summary.results_version, {
    body: JSON.stringify({ parameters, task }),
    selection: JSON.stringify([question, parameters]),
    rest: () => workerRest,
    isExact: true,
  });
}

function outcome({ data, error }) {
  if (!data) return error ? alert(error.message) : "Predicting…";
  const figures = Object.entries(data.predicted ?? {}).map(([name, guess]) =>
    h("span", null, `${brief(name)} `, h("b", null, estimate(guess))),
  );
  if (!figures.length && !data.message) return "The model has no prediction yet.";
  return [figures, data.message && alert(data.message)];
}
