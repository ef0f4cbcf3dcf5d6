// The best result so far, against trials.

import { count, number } from "./format.js";
import { hovers, label, plot, title } from "./plot.js";
import { choice } from "./state.js";
import { colour, seriesColour } from "./theme.js";
import { card, empty, select, when } from "./widgets.js";

// More tasks than colours are shown one at a time.
const TASKS_AT_ONCE = 8;

export function progressCard({ summary, spec, progress, isPareto }) {
  const tasks = spec.tasks?.items.map((task) => task.name) ?? [];
  const [place, setPlace] = choice("progress objective", 0);
  const [task, setTask] = choice("progress task", tasks.length > TASKS_AT_ONCE ? 0 : null);
  const objective = summary.objectives[place];
  const taskOptions = tasks.map((name, index) => [index, name]);
  if (tasks.length <= TASKS_AT_ONCE) taskOptions.unshift([null, "All tasks"]);
  const tools = [
    isPareto &&
      select(
        "Objective",
        summary.objectives.map(({ name }, index) => [index, name]),
        place,
        setPlace,
      ),
    tasks.length > 0 && select("Task", taskOptions, task, setTask),
  ];
  const { dots, results } = progress.data ?? {};
  const note = [
    `${objective.direction === "maximize" ? "Higher" : "Lower"} is better.`,
    summary.noisy && "Results are noisy, so the best of them is partly luck.",
    dots?.length < results && `The dots are ${count(dots.length)} of ${count(results)} results.`,
  ];
  const description = `The best ${objective.name} so far, against trials. The table of trials has the figures.`;
  const show = (data) =>
    data.results
      ? plot({ description, inputs: [data, objective.baseline], view: `${place} ${task}` }, () =>
          figure(data, objective, place, tasks, task),
        )
      : empty("No results yet. The first one that is told shows here.");
  return card(
    { id: "progress", title: "Progress", tools, note: note.filter(Boolean).join(" ") },
    when(progress, show),
  );
}

function figure({ dots, records, last }, objective, place, tasks, task) {
  const isShown = (each) => task == null || each.task === task;
  const tint = (each, opacity) =>
    tasks.length ? seriesColour(each.task, opacity) : colour("accent", opacity);
  const size = dots.length > 400 ? 4 : 7;
  const scatter = (name, some, marker) => ({
    name,
    marker,
    mode: "markers",
    showlegend: !(tasks.length && name === "Result"),
    x: some.map((dot) => dot.number),
    y: some.map((dot) => dot.values[place]),
    ...hovers(
      some.map((dot) => [
        `Trial ${dot.number}`,
        tasks[dot.task],
        `${objective.name}: ${number(dot.values[place])}`,
      ]),
    ),
  });
  const feasible = dots.filter((dot) => dot.feasible && isShown(dot));
  const others = dots.filter((dot) => !dot.feasible && isShown(dot));
  const steps = records.filter((each) => each.objective === place && isShown(each));
  const data = [
    scatter("Result", feasible, {
      size,
      color: tasks.length ? feasible.map((dot) => tint(dot, 0.4)) : colour("accent", 0.45),
    }),
    scatter("Not within the constraints", others, {
      size,
      symbol: "x",
      color: colour("warn", 0.6),
    }),
    ...steps.map((each) => ({
      name: tasks.length ? label(tasks[each.task], 24) : "Best so far",
      mode: "lines",
      x: [...each.numbers, last],
      y: [...each.values, each.values.at(-1)],
      line: { shape: "hv", width: 2.5, color: tint(each, 1) },
      hoverinfo: "skip",
    })),
  ];
  if (objective.baseline != null) {
    const line = { dash: "dash", width: 1.5, color: colour("muted") };
    data.push({
      name: "Baseline",
      mode: "lines",
      x: [1, last],
      y: [objective.baseline, objective.baseline],
      line,
      hoverinfo: "skip",
    });
  }
  const xaxis = { ...title("Trial"), tickformat: ",d", dtick: last < 10 ? 1 : undefined };
  return { data, layout: { showlegend: true, xaxis, yaxis: title(objective.name) } };
}
