// Draws one layer of the map as SVG. All sectors of one colour are one path, and only those in
// sight are drawn, so that thousands stay quick.

import { coordinates, outline, pointAt, turn } from "./map-sectors.js";

// A mast's reach in pixels: its bounds, and from where on it has room for more.
const PIXELS = { least: 3.5, lone: 14, most: 64, edges: 8, marks: 17, names: 15 };
const MAX_NAMED_MASTS = 80;
const MAX_NAME = 16;
const NAME_ANGLES = Array.from({ length: 24 }, (_, place) => 180 + 15 * place);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value != null) node.setAttribute(name, value);
  }
  // Strings become text nodes, never markup.
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

export const html = (name, attributes, ...children) =>
  filled(document.createElement(name), attributes, children);

export const svg = (name, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

/** The masts in sight, each with its `centre` and `reach` in pixels. */
export function inSight({ masts }, { x, y, scale, width, height }) {
  const spots = masts.map((mast) => ({
    mast,
    centre: { x: (mast.x - x) * scale + width / 2, y: (mast.y - y) * scale + height / 2 },
    reach: Math.min(
      PIXELS.most,
      Math.max(PIXELS.least, mast.reach * scale, Math.min(PIXELS.lone, mast.room * scale)),
    ),
  }));
  return spots.filter(
    ({ centre, reach }) =>
      Math.abs(centre.x - width / 2) < width / 2 + reach &&
      Math.abs(centre.y - height / 2) < height / 2 + reach,
  );
}

/** With `only`, a key of the legend, the others fade. `turnOf` a group is that of its azimuth. */
export function picture(layer, spots, view, only, turnOf) {
  const entries = new Map(layer.legend.map((entry) => [entry.key, { ...entry, path: "" }]));
  const marks = [];
  let [rings, turns] = ["", ""];
  for (const { mast, centre, reach } of spots) {
    for (const sector of mast.sectors) {
      layer.keysOf(sector.group).forEach((key, place, { length }) => {
        const angle = (share) =>
          sector.from + ((place + share) * (sector.to - sector.from)) / length;
        const entry = entries.get(key);
        entry.path += outline(centre, reach, { ...sector, from: angle(0), to: angle(1) });
        if (!entry.mark || (only != null && only !== key)) return;
        const isDisc = !sector.inner && angle(1) - angle(0) >= 360;
        const radius = isDisc
          ? 0
          : reach * Math.max((sector.inner + sector.outer) / 2, 0.66 * sector.outer);
        const middle = pointAt(centre, radius, angle(0.5));
        const room = Math.min(sector.outer - sector.inner, isDisc ? 1 : sector.outer / length);
        if (reach * room >= PIXELS.marks / 2 && reach >= PIXELS.marks)
          marks.push(
            svg(
              "text",
              { ...middle, class: entry.mark.isOnDark ? "on-dark" : null },
              entry.mark.text,
            ),
          );
        else if (entry.mark.isRinged)
          rings += outline(middle, 8, { inner: 0, outer: 1, from: 0, to: 360 });
      });
      const swing = layer.showsTurns && reach >= PIXELS.marks && turnOf(sector.group);
      if (swing) turns += arrow(centre, reach + 3, sector.group.azimuth, swing);
    }
  }
  const isFine = spots.filter(({ reach }) => reach < PIXELS.edges).length > spots.length / 2;
  // The legend's first entries matter most, so they lie on top.
  const paths = [...entries.values()]
    .reverse()
    .filter(({ path }) => path)
    .map(({ key, colour, path }) =>
      svg("path", {
        d: path,
        "data-key": key,
        class: only != null && only !== key ? "faded" : null,
        style: colour && `fill: ${colour}`,
      }),
    );
  return [
    svg("g", { class: `sectors${isFine ? " fine" : ""}` }, paths),
    svg("path", { class: "lines", d: rings + turns }),
    svg("g", { class: "marks" }, marks),
    svg("g", { class: "names" }, mastNames(spots)),
    scaleBar(view),
  ];
}

/** Along the rim, from the live azimuth to the new one. */
function arrow(centre, radius, azimuth, swing) {
  const end = azimuth + swing;
  const [tip, side] = [pointAt(centre, radius, end), Math.sign(swing)];
  const barb = (spread) => coordinates(pointAt(tip, 4, end - side * 90 + spread));
  const arc = `A${radius} ${radius} 0 0 ${side > 0 ? 1 : 0} ${coordinates(tip)}`;
  return `M${coordinates(pointAt(centre, radius, azimuth))}${arc}M${barb(35)}L${coordinates(tip)}L${barb(-35)}`;
}

function mastNames(spots) {
  if (spots.length > MAX_NAMED_MASTS) return [];
  return spots
    .filter(({ mast, reach }) => mast.name && mast.name.length <= MAX_NAME && reach >= PIXELS.names)
    .map(({ mast, centre, reach }) => {
      // In the widest gap between its sectors, or else below them.
      const room = (angle) =>
        Math.min(
          ...mast.sectors.map(
            ({ from, to }) => Math.abs(turn(angle, (from + to) / 2)) - (to - from) / 2,
          ),
        );
      const [angle] = [...NAME_ANGLES].sort((one, other) => room(other) - room(one));
      const rim = Math.max(...mast.sectors.map(({ outer }) => outer)) * reach;
      const place =
        room(angle) > 15 ? pointAt(centre, 0.75 * reach, angle) : pointAt(centre, rim + 7, 180);
      return svg("text", place, mast.name);
    });
}

function scaleBar({ scale, height }) {
  const most = 110 / scale;
  const power = 10 ** Math.floor(Math.log10(most));
  const metres = power * [5, 2, 1].find((factor) => factor * power <= most);
  const text = metres < 1000 ? `${metres} m` : `${metres / 1000} km`;
  return svg(
    "g",
    { class: "scale" },
    svg("path", { d: `M10 ${height - 15}v5h${metres * scale}v-5` }),
    svg("text", { x: 15, y: height - 16 }, text),
    svg("text", { x: 10, y: 18 }, "↑ N"),
  );
}
