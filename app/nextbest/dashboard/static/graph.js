// The variable graph, with its supernodes and the recommended changes.

import { h } from "./dom.js";
import { read } from "./feeds.js";
import { count, percent, plural, setting } from "./format.js";
import { hovers, label, plot } from "./plot.js";
import { choice } from "./state.js";
import { colour, seriesColour } from "./theme.js";
import { card, empty, searchBox, when } from "./widgets.js";

const MAX_NAMED_NODES = 70;
// A larger graph takes seconds to draw, and waits to be asked for.
const MAX_UNASKED_NODES = 2000;
// Not "raise" and "lower": a larger tilt lowers the beam.
const MARKS = {
  up: ["triangle-up", "Increase"],
  down: ["triangle-down", "Decrease"],
  other: ["diamond", "Change"],
  none: ["circle", "Keep"],
};

export function graphCard(study) {
  const { spec, views, plan, insights } = study;
  const size = spec.groups.length || spec.parameters.length;
  const kind = spec.groups.length ? "group" : "parameter";
  const heading = { id: "graph", title: "Variable graph", wide: size > MAX_NAMED_NODES };
  const [isWanted, setWanted] = choice("graph wanted", size <= MAX_UNASKED_NODES);
  if (!isWanted) {
    const onclick = () => setWanted(true);
    return card(
      heading,
      empty(h("button", { type: "button", onclick }, `Draw all ${plural(size, kind)}`)),
    );
  }
  const drawing = read("drawing", `${views}/drawing`, "once");
  const [search, setSearch] = choice("graph search", "");
  const { edges, total_edges: total } = drawing.data ?? {};
  const supernodes = insights?.data?.supernodes ?? [];
  const note = [
    `Edges join ${kind}s that interact.`,
    supernodes.length > 0 &&
      `Colours mark ${plural(supernodes.length, "supernode")}, which the search moves as one.`,
    plan?.data?.changes.length > 0 && "Shapes mark the plan.",
    edges?.length < total &&
      `The strongest ${count(edges.length)} of ${count(total)} edges are drawn.`,
  ];
  const settings = {
    description: "The variable graph. The change plan lists the marked changes.",
    size: heading.wide ? "large" : "tall",
  };
  const show = (data) =>
    plot({ ...settings, inputs: [data, plan?.data, insights?.data, search] }, () =>
      figure(
        nodesOf(study, data, supernodes),
        data.edges,
        search.toLowerCase(),
        Boolean(plan?.data),
      ),
    );
  const tools = size > 24 && searchBox(`Find a ${kind}`, search, setSearch);
  return card({ ...heading, note, tools }, when(drawing, show));
}

function nodesOf({ spec, plan, insights }, { nodes, positions }, supernodes) {
  const members = new Map(spec.groups.map(({ name, parameters }) => [name, parameters]));
  const supernodeOf = new Map(
    supernodes.flatMap((names, place) => names.map((name) => [name, place])),
  );
  const changes = new Map(plan?.data?.changes.map((each) => [each.parameter, each]));
  const effects = insights?.data?.model?.warning ? [] : insights?.data?.effects;
  const importances = new Map(effects?.map((each) => [each.parameter, each.importance]));
  return nodes.map((name, place) => {
    const [x, y] = positions[place];
    const own = (values) =>
      (members.get(name) ?? [name]).map((each) => values.get(each)).filter((each) => each != null);
    const [places, shares] = [new Set(own(supernodeOf)), own(importances)];
    return {
      name,
      x,
      y,
      supernode: places.size === 1 ? [...places][0] : null,
      changes: own(changes),
      importance: shares.length ? shares.reduce((sum, share) => sum + share) : null,
    };
  });
}

function markOf({ name, changes: [change, another] }) {
  if (!change) return "none";
  const isNumber = typeof change.new === "number" && typeof change.live === "number";
  // Of a group, "increase" would not say what.
  if (!isNumber || another || change.parameter !== name) return "other";
  return (change.turn ?? change.new - change.live) > 0 ? "up" : "down";
}

function figure(nodes, edges, search, hasPlan) {
  const size = Math.max(6, Math.min(17, 230 / Math.sqrt(nodes.length)));
  const at = (some) => ({
    x: some.map((node) => node.x),
    y: some.map((node) => node.y),
    showlegend: false,
  });
  const names = (some) => ({
    text: some.map((node) => label(node.name, 16)),
    textposition: "top center",
    textfont: {
      size: 11,
      color: colour("text"),
      shadow: `0 0 2px ${colour("surface")}, 0 0 3px ${colour("surface")}`,
    },
    cliponaxis: false,
  });
  const found = search ? nodes.filter((node) => node.name.toLowerCase().includes(search)) : [];
  const marker = {
    symbol: nodes.map((node) => MARKS[markOf(node)][0]),
    size: nodes.map((node) => (node.changes.length ? Math.max(13, 1.35 * size) : 0.8 * size)),
    color: nodes.map((node) =>
      node.supernode == null ? colour("muted") : seriesColour(node.supernode),
    ),
    opacity: 1,
    line: {
      width: 1,
      color: nodes.map((node) => colour(node.changes.length ? "text" : "surface")),
    },
  };
  const details = hovers(nodes, ({ name, changes, supernode, importance }) => [
    name,
    ...changes.map(
      ({ parameter, live, new: next }) =>
        `Change ${parameter === name ? "" : `${parameter} `}from ${setting(live)} to ${setting(next)}`,
    ),
    supernode != null && `Supernode ${supernode + 1}`,
    importance != null && `Importance ${percent(importance, 1)}`,
  ]);
  const ring = {
    symbol: "circle-open",
    size: 2 * size + 6,
    color: colour("text"),
    line: { width: 2 },
  };
  const marks = new Set(hasPlan ? nodes.map(markOf) : []);
  const legend = Object.entries(MARKS).filter(([mark]) => marks.has(mark));
  const data = [
    ...edgeTraces(nodes, edges),
    {
      ...at(nodes),
      ...details,
      marker,
      ...(nodes.length <= MAX_NAMED_NODES
        ? { mode: "markers+text", ...names(nodes) }
        : { mode: "markers" }),
    },
    {
      ...at(found),
      ...names(found),
      mode: found.length <= MAX_NAMED_NODES ? "markers+text" : "markers",
      marker: ring,
      hoverinfo: "skip",
    },
    ...legend.map(([, [symbol, name]]) => ({
      name,
      x: [null],
      y: [null],
      mode: "markers",
      marker: { symbol, size: 10, color: colour("muted") },
    })),
  ];
  const key = {
    orientation: "h",
    x: 0,
    y: 0,
    yanchor: "top",
    itemclick: false,
    itemdoubleclick: false,
  };
  return {
    data,
    layout: {
      showlegend: true,
      legend: key,
      margin: { l: 16, r: 16, t: 20, b: 8 },
      xaxis: { visible: false },
      yaxis: { visible: false },
    },
  };
}

/** A trace for each look, since a trace for each edge would be slow. */
function edgeTraces(nodes, edges) {
  const traces = new Map();
  const scale = nodes.length > MAX_NAMED_NODES ? 0.6 : 1;
  for (const [one, other, strength] of edges) {
    const [from, to] = [nodes[one], nodes[other]];
    const color =
      from.supernode != null && from.supernode === to.supernode
        ? seriesColour(from.supernode, 0.7 * scale)
        : colour("muted", 0.25);
    const line = { color, width: scale * (1 + Math.round(3 * strength)) };
    const look = JSON.stringify(line);
    if (!traces.has(look))
      traces.set(look, { x: [], y: [], mode: "lines", line, hoverinfo: "skip", showlegend: false });
    traces.get(look).x.push(from.x, to.x, null);
    traces.get(look).y.push(from.y, to.y, null);
  }
  return [...traces.values()];
}
