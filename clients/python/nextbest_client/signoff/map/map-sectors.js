// Where each group lies on the map, and its outline there. Lengths are in metres, x runs east and
// y south, and angles are in degrees clockwise from north.

const METRES_PER_DEGREE = 111_195;
// A mast's antennas may each have a position, and its bands may point a little apart.
const SAME_MAST = 30;
const SAME_DIRECTION = 15;
const HALF_WIDTH = 34;
// Of the way to the next mast.
const REACH = 0.46;
const LONE_REACH = 100;

/** From one bearing or longitude to another, the short way round. */
export const turn = (from, to) => ((((to - from) % 360) + 540) % 360) - 180;

/**
 * `{masts, width, height}`, centred on 0. Each mast has `x`, `y`, perhaps a `name`, a `reach`,
 * the `room` for a longer one, and `sectors`: a `group`, its `inner` and `outer` radius as shares
 * of the reach, `from` and `to`.
 */
export function layOut(groups) {
  const placed = groups.filter((group) => group.latitude != null);
  const [south, north] = ends(placed.map((group) => group.latitude));
  const easts = placed.map((group) => turn(placed[0].longitude, group.longitude));
  const [west, east] = ends(easts);
  const across = METRES_PER_DEGREE * Math.cos((Math.PI * (south + north)) / 360);
  const points = placed.map((group, order) => ({
    group,
    order,
    x: (easts[order] - (west + east) / 2) * across,
    y: ((south + north) / 2 - group.latitude) * METRES_PER_DEGREE,
  }));
  const [width, height] = [(east - west) * across, (north - south) * METRES_PER_DEGREE];
  const axis = width > height ? "x" : "y";
  const isOneSite = Math.hypot(width, height) < SAME_MAST / 3;
  const near = isOneSite ? SAME_MAST : Math.min(SAME_MAST, Math.hypot(width, height) / 40);
  const masts = gather(points, axis, near);
  const spacings = masts.map((_, place) => distanceToNext(masts, place, axis));
  const usual = [...spacings].sort((one, other) => one - other)[masts.length >> 1];
  masts.forEach((mast, place) => {
    mast.room = masts.length > 1 ? REACH * spacings[place] : LONE_REACH;
    mast.reach = Math.min(mast.room, 1.15 * REACH * usual);
    mast.sectors = sectorsOf(mast.points.sort((one, other) => one.order - other.order));
    mast.name = commonName(mast.sectors.map(({ group }) => group.name));
  });
  // A name that two masts would have is that of neither.
  if (new Set(masts.map(({ name }) => name)).size < masts.length)
    for (const mast of masts) if (mast.sectors.length > 1) mast.name = "";
  const margin = Math.max(
    2.6 * ends(masts.map(({ reach }) => reach))[1],
    0.07 * Math.max(width, height),
  );
  return { masts, width: width + margin, height: height + margin };
}

const ends = (numbers) => [
  numbers.reduce((least, each) => Math.min(least, each)),
  numbers.reduce((most, each) => Math.max(most, each)),
];

const apart = (one, other) => Math.hypot(one.x - other.x, one.y - other.y);

/** In order along the axis, so that only the last few need be looked at. */
function gather(points, axis, near) {
  const masts = [];
  let first = 0;
  for (const point of points.sort((one, other) => one[axis] - other[axis])) {
    while (first < masts.length && point[axis] - masts[first][axis] > near) first += 1;
    const mast = masts.slice(first).find((each) => apart(each, point) <= near);
    if (mast) mast.points.push(point);
    else masts.push({ x: point.x, y: point.y, points: [point] });
  }
  return masts;
}

function distanceToNext(masts, place, axis) {
  let least = Infinity;
  for (const step of [-1, 1]) {
    const isNear = (other) => other && Math.abs(other[axis] - masts[place][axis]) < least;
    for (let next = place + step; isNear(masts[next]); next += step)
      least = Math.min(least, apart(masts[place], masts[next]));
  }
  return least;
}

/** Groups that point the same way lie one beyond another. Those without an azimuth are discs. */
function sectorsOf(points) {
  const [discs, directions] = [[], []];
  for (const { group } of points) {
    const isAlike = ([first]) => Math.abs(turn(first.azimuth, group.azimuth)) <= SAME_DIRECTION;
    const same = group.azimuth == null ? discs : directions.find(isAlike);
    if (same) same.push(group);
    else directions.push([group]);
  }
  const hub = discs.length && (directions.length ? 0.42 : 0.7);
  const rings = (groups, inner, outer, half) => {
    const radius = (place) => inner + (outer - inner) * (place / groups.length) ** 0.65;
    return groups.map((group, place) => ({
      group,
      inner: radius(place),
      outer: radius(place + 1),
      from: (group.azimuth ?? 180) - half,
      to: (group.azimuth ?? 180) + half,
    }));
  };
  const wedges = directions.flatMap((own) => {
    const gaps = directions
      .filter((other) => other !== own)
      .map(([other]) => Math.abs(turn(own[0].azimuth, other.azimuth)));
    return rings(own, hub, 1, Math.min(HALF_WIDTH, ...gaps.map((gap) => 0.45 * gap)));
  });
  return [...rings(discs, 0, hub, 180), ...wedges];
}

/** "N12" of "N12_L08_A" and "N12_L18_A", or of "N12A" and "N12B". Never a part of a number. */
function commonName([first, ...others]) {
  if (!others.length) return first;
  let length = 0;
  while (length < first.length && others.every((name) => name[length] === first[length]))
    length += 1;
  const prefix = first.slice(0, length);
  const cutsNumber =
    /\d$/.test(prefix) && [first, ...others].some((name) => /\d/.test(name[length]));
  return /^(.+)[-_./ ]/s.exec(prefix)?.[1] ?? (cutsNumber ? "" : prefix);
}

export function pointAt({ x, y }, radius, angle) {
  const radians = (angle * Math.PI) / 180;
  return { x: x + radius * Math.sin(radians), y: y - radius * Math.cos(radians) };
}

export const coordinates = ({ x, y }) => `${Math.round(10 * x) / 10} ${Math.round(10 * y) / 10}`;

/** An SVG path, about a centre and for a reach in pixels. */
export function outline(centre, reach, { inner, outer, from, to }) {
  const at = (share, angle) => coordinates(pointAt(centre, share * reach, angle));
  // In two halves, since one arc cannot close a circle.
  const arc = (share, end, sweep) => {
    const radii = coordinates({ x: share * reach, y: share * reach });
    const stops = to - from > 170 ? [(from + to) / 2, end] : [end];
    return stops.map((angle) => `A${radii} 0 0 ${sweep} ${at(share, angle)}`).join("");
  };
  const back = `${to - from < 360 ? "L" : "M"}${at(inner, to)}${inner ? arc(inner, from, 0) : ""}`;
  return `M${at(outer, from)}${arc(outer, to, 1)}${back}Z`;
}

/** Whether a sector holds the point that lies so far from its mast, as shares of the reach. */
export function holds({ inner, outer, from, to }, x, y) {
  const [radius, angle] = [Math.hypot(x, y), (Math.atan2(x, -y) * 180) / Math.PI];
  const isAhead = Math.abs(turn((from + to) / 2, angle)) <= (to - from) / 2;
  return isAhead && inner <= radius && radius <= outer;
}
