// The best result so far, against trials.

import { brief, count, number } from "./format.js";
import { hovers, label, plot, title } from "./plot.js";
import { choice } from "./state.js";
import { colour, seriesColour } from "./theme.js";
import { card, select, when } from "./widgets.js";

// More tasks than colours are shown one at a time.
const MAX_TASKS_AT_ONCE = 8;

export function progressCard({ summary, spec, progress, isPareto }) {
  const tasks = spec.tasks?.items.map((task) => task.name) ?? [];
  const [place, setPlace] = choice("progress objective", 0);
  // A target's proxies may be on any scale.
  const target = spec.tasks?.target ? tasks.indexOf(spec.tasks.target) : null;
  const first = target ?? (tasks.length > MAX_TASKS_AT_ONCE ? 0 : null);
  const [task, setTask] = choice("progress task", first);
  const objective = summary.objectives[place];
  const taskOptions = tasks.map((name, index) => [index, name]);
  if (tasks.length <= MAX_TASKS_AT_ONCE) taskOptions.unshift([null, "All tasks"]);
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
    tasks.length > 0 &&
      `${target == null ? "Each line is a task's" : "The line is the target's"} best result so far.`,
    dots?.some(({ kind }) => kind === "outside") &&
      "The spec has changed, and the best is of the results in its present space.",
    summary.noisy && "Results are noisy, so the best of them is partly luck.",
    dots?.length < results && `The dots are ${count(dots.length)} of ${count(results)} results.`,
  ];
  const description = `The best ${objective.name} so far, against trials. The table of trials has the figures.`;
  const show = (data) =>
    plot({ description, inputs: [data, objective.baseline], view: `${place} ${task}` }, () =>
      figure(data, objective, place, tasks, task),
    );
  return card({ id: "progress", title: "Progress", tools, note }, when(progress, show));
}

function figure({ dots, best_so_far: lines, last }, objective, place, tasks, task) {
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
    ...hovers(some, (dot) => [
      `Trial ${dot.number}`,
      tasks[dot.task],
      `${brief(objective.name)}: ${number(dot.values[place])}`,
    ]),
  });
  const [feasible, others, outside] = ["result", "breach", "outside"].map((kind) =>
    dots.filter((dot) => dot.kind === kind && isShown(dot)),
  );
  const steps = lines.filter((each) => each.objective === place && isShown(each));
  const ring = { size, symbol: "circle-open", color: colour("muted") };
  const data = [
    scatter("Result", feasible, {
      size,
      color: tasks.length ? feasible.map((dot) => tint(dot, 0.55)) : colour("accent", 0.55),
    }),
    scatter("Breaks a constraint", others, {
      size,
      symbol: "x",
      color: colour("warn", 0.6),
    }),
    ...(outside.length ? [scatter("Outside the space", outside, ring)] : []),
    ...steps.map((each) => ({
      name: tasks.length ? label(tasks[each.task], 24) : "Best so far",
      mode: "lines",
      x: [...each.numbers, last],
      y: [...each.values, each.values.at(-1)],
      line: { shape: "hv", width: 2.5, color: tint(each, 1) },
      hoverinfo: "skip",
    })),
  ];
  if (objective.baseline != null && (task == null || steps.length)) {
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
