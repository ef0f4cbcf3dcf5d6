// The model's prediction for a configuration that the user puts together.

import { h } from "./dom.js";
import { read, refreshNow } from "./feeds.js";
import { field } from "./fields.js";
import { brief, estimate, plural } from "./format.js";
import { choice } from "./state.js";
import { alert, card, clamped, freshness, paged, select } from "./widgets.js";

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
  const wrong = [...edits.keys()].filter((name) => edits.get(name).fault);
  const answer =
    asked === question && !wrong.length ? prediction(study, origin, edits, task, question) : null;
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
    const edit = edits.get(name) ?? { value: origin[name] };
    return h(
      "label",
      { key: name, class: [edits.has(name) && "edited", parameter.items && "whole"] },
      clamped(name),
      field({ ...parameter, live: spec.baseline?.[name] }, edit, (next) =>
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
      paged("values to change", spec.parameters, { nameOf: ({ name }) => name }, (some) =>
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
function prediction({ summary, api, workerRest }, origin, edits, task, question) {
  const changes = [...edits].map(([name, { value }]) => [name, value]);
  const parameters = { ...origin, ...Object.fromEntries(changes) };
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
