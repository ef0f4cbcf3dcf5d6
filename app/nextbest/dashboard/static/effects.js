// Each parameter's importance and effect.

import { curveFigure, markKey, marksOf } from "./curves.js";
import { h } from "./dom.js";
import { brief, percent, plural, whenText } from "./format.js";
import { plot } from "./plot.js";
import { card, clamped, meter, paged } from "./widgets.js";

const MAX_NARROW_CATEGORIES = 6;

export function effectsCard(study, isAdditive) {
  const { objective, results, effects } = study.insights.data;
  const note = [
    `Each parameter's share of the variation in ${brief(objective)}, from ${plural(results, "result")}.`,
    "Its curve shows how far each value moves the result from the average, within two standard deviations.",
    effects.some(({ when }) => when) && "Each is judged where it is active.",
    markKey(study),
    isAdditive && "The model finds no interactions: the effects add up.",
  ];
  const grid = (some) => {
    const range = sharedRange(some);
    return h(
      "div.effects",
      null,
      some.map((effect) => effectFigure(study, effect, effects[0], range)),
    );
  };
  const options = { size: effects.length > 12 ? 8 : 12, nameOf: (each) => each.parameter };
  return card(
    { id: "effects", title: "Which parameters matter", note, wide: true },
    paged("effects", effects, options, grid),
  );
}

function effectFigure(study, effect, strongest, range) {
  const { parameter: name, importance } = effect;
  const figure = () => {
    const { data, layout } = curveFigure(study.parameterNamed(name), effect, marksOf(study, name));
    return { data, layout: { ...layout, yaxis: { range, nticks: 5 } } };
  };
  const isCrowded =
    study.parameterNamed(name).type === "categorical" &&
    effect.values.length > MAX_NARROW_CATEGORIES;
  const inputs = [effect, study.entry, ...range];
  return h(
    "figure",
    { key: name, class: isCrowded && "broad" },
    h(
      "figcaption",
      null,
      h("span.strong", null, clamped(name)),
      meter(importance / strongest.importance, "Importance"),
      percent(importance, importance < 0.1 ? 1 : 0),
    ),
    effect.when && h("small.where", null, `Where ${whenText(effect.when)}`),
    effect.values.length
      ? plot({ description: `The effect of ${name}`, inputs, size: "small" }, figure)
      : h("small", null, "A permutation has no curve."),
  );
}

/** One scale for all on the page, so that a weak effect looks weak. */
function sharedRange(effects) {
  const ends = effects.flatMap(({ mean, sd }) =>
    mean.flatMap((each, place) => [each - 2 * sd[place], each + 2 * sd[place]]),
  );
  const [low, high] = [Math.min(...ends), Math.max(...ends)];
  const margin = 0.05 * (high - low) || 1;
  return [low - margin, high + margin];
}
