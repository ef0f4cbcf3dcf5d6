// What trials reported on their way, against steps.

import { read } from "./feeds.js";
import { brief, count, number } from "./format.js";
import { hovers, plot, title } from "./plot.js";
import { choice } from "./state.js";
import { colour } from "./theme.js";
import { card, select, when } from "./widgets.js";

// The name, colour, opacity and width of each kind of curve.
const KINDS = {
  stopped: ["Stopped", "muted", 0.55, 1],
  other: ["No result", "warn", 0.6, 1],
  complete: ["Complete", "accent", 0.45, 1.2],
  pending: ["Running", "text", 0.9, 1.5],
  best: ["Best", "accent", 1, 3],
};

const kindOf = ({ is_best: isBest, status }) =>
  isBest ? "best" : status in KINDS ? status : "other";

export function runsCard({ summary, spec, views, isPareto }) {
  const numbered = (items) => items.map(({ name }, index) => [index, name]);
  const [place, setPlace] = choice("curves objective", 0);
  const [task, setTask] = choice("curves task", 0);
  const query = new URLSearchParams({ metric: summary.objectives[place].name });
  if (spec.tasks) query.set("task", spec.tasks.items[task].name);
  const feed = read("curves", `${views}/curves?${query}`, summary.version);
  const tools = [
    isPareto && select("Objective of the curves", numbered(summary.objectives), place, setPlace),
    spec.tasks && select("Task of the curves", numbered(spec.tasks.items), task, setTask),
  ];
  const { curves, total, range } = feed.data ?? {};
  const note = [
    "A dot ends a run that was stopped, and a cross one that diverged.",
    curves?.length < total && `These are the best and the latest of ${count(total)} runs.`,
    range && "The poorest values are cut off: double-click to see them.",
  ];
  const description = "What each trial reported, against steps.";
  const show = (data) =>
    plot({ description, inputs: [data], view: `${place} ${task}` }, () => figure(data));
  return card({ id: "curves", title: "Curves", tools, note, wide: true }, when(feed, show));
}

function figure({ metric, curves, range }) {
  const data = curves.map((each) => {
    const kind = kindOf(each);
    const [name, tone, opacity, width] = KINDS[kind];
    const isMarked = kind === "stopped" || each.diverged || each.steps.length === 1;
    return {
      name,
      legendgroup: kind,
      showlegend: each === curves.find((other) => other.steps.length && kindOf(other) === kind),
      mode: isMarked ? "lines+markers" : "lines",
      x: each.steps,
      y: each.values,
      line: { width, color: colour(tone, opacity) },
      marker: {
        size: each.steps.map((_, at) => (at === each.steps.length - 1 ? 6 : 0)),
        symbol: each.diverged ? "x" : "circle",
        color: colour(tone),
        line: { width: 0 },
      },
      ...hovers(each.steps, (step, at) => [
        `Trial ${each.number}, ${each.status}`,
        `Step ${number(step)}`,
        `${brief(metric)}: ${number(each.values[at])}`,
      ]),
    };
  });
  const yaxis = { ...title(metric), ...(range && { range: [...range] }) };
  const legend = { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" };
  return { data, layout: { showlegend: true, legend, xaxis: title("Step"), yaxis } };
}
