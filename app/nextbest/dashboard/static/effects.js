// Each parameter's importance and effect.

import { curveFigure, markKey, marksOf } from "./curves.js";
import { h } from "./dom.js";
import { overTasks, percent, plural } from "./format.js";
import { plot } from "./plot.js";
import { choice } from "./state.js";
import { card, empty, freshness, meter, paged, select, when } from "./widgets.js";

export function effectsCard(study, parameters) {
  const { insights, spec } = study;
  const [metric, setMetric] = choice("insight metric", spec.metric_columns[0]);
  const metrics = spec.metric_columns.map((name) => [name, name]);
  const tools = [
    freshness(insights),
    metrics.length > 1 && select("Metric", metrics, metric, setMetric),
  ];
  const { objective, results, effects = [] } = insights.data ?? {};
  const note =
    effects.some(({ values }) => values.length) &&
    `How each parameter moves ${objective} from its average, within two standard deviations, from ${plural(results, "result")}. The most important come first. ${overTasks(study)} ${markKey(study)}`;
  const tile = (effect, range) =>
    h(
      "figure",
      { key: effect.parameter },
      h(
        "figcaption",
        null,
        h("span.strong", { title: effect.parameter }, effect.parameter),
        meter(effect.importance / effects[0].importance, "Importance"),
        percent(effect.importance, effect.importance < 0.1 ? 1 : 0),
      ),
      effect.values.length === 0 && h("small", null, "An order has no curve."),
      effect.values.length > 0 &&
        plot(
          {
            description: `The effect of ${effect.parameter}`,
            inputs: [effect, study.entry, ...range],
            size: "small",
          },
          () => {
            const { data, layout } = curveFigure(
              parameters.get(effect.parameter),
              effect,
              marksOf(study, effect.parameter),
            );
            return { data, layout: { ...layout, dragmode: false, yaxis: { range, nticks: 5 } } };
          },
        ),
    );
  const grid = (some) => {
    const range = sharedRange(some);
    return h(
      "div.effects",
      null,
      some.map((effect) => tile(effect, range)),
    );
  };
  const show = () =>
    effects.length
      ? paged(
          "effects",
          effects,
          { size: effects.length > 12 ? 8 : 12, nameOf: (each) => each.parameter },
          grid,
        )
      : empty("The model needs three results that count.");
  return card(
    { id: "effects", title: "Which parameters matter", tools, note, wide: true },
    when(insights, show),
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
