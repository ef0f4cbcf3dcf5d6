// Draws one layer of the map as SVG. All sectors of one colour are one path, and only those in
// sight are drawn, so that thousands stay quick.

import { coordinates, outline, pointAt, turn } from "./map-sectors.js";

// A mast's reach in pixels: its bounds, and from where on it has room for more.
const PIXELS = { least: 3.5, lone: 14, most: 64, edges: 8, marks: 17, names: 15, text: 8 };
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
  const isFaded = (key) => only != null && only !== key;
  let turns = "";
  for (const { mast, centre, reach } of spots) {
    for (const sector of mast.sectors) {
      layer.keysOf(sector.group).forEach((key, place, { length }) => {
        const width = (sector.to - sector.from) / length;
        const from = sector.from + place * width;
        const [slice, entry] = [{ ...sector, from, to: from + width }, entries.get(key)];
        entry.path += outline(centre, reach, slice);
        if (entry.mark && !isFaded(key)) marks.push(markOn(centre, reach, slice, entry.mark));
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
        class: isFaded(key) ? "faded" : null,
        style: colour && `fill: ${colour}`,
      }),
    );
  return [
    svg("g", { class: `sectors${isFine ? " fine" : ""}` }, paths),
    svg("path", { class: "lines", d: turns }),
    svg("g", { class: "marks" }, marks),
    svg("g", { class: "names" }, mastNames(spots)),
    scaleBar(view),
  ];
}

/** Its text where there is room, and otherwise a ring if it must not be missed. */
function markOn(centre, reach, { inner, outer, from, to }, { text, isOnDark, isRinged }) {
  const isDisc = !inner && to - from >= 360;
  const radius = isDisc ? 0 : reach * Math.max((inner + outer) / 2, 0.66 * outer);
  const { x, y } = pointAt(centre, radius, (from + to) / 2);
  const across = isDisc ? reach : (radius * (to - from) * Math.PI) / 180;
  if (Math.min(reach * (outer - inner), across) >= PIXELS.text && reach >= PIXELS.marks)
    return svg("text", { x, y, class: isOnDark ? "on-dark" : null }, text);
  return isRinged && svg("circle", { cx: x, cy: y, r: PIXELS.text });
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
