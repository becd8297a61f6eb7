// A bar chart of the latest samples, the newest on the right.

import { arrange, el, setText, svg } from "./dom.js";

export const slots = 60;

/** series maps a sample's field to [name, colour]. Each slot's smaller bars stand in front. */
export function chart(title, span, format, series) {
  const fields = Object.keys(series);
  const plot = svg("svg", { viewBox: `0 0 ${slots} 100`, preserveAspectRatio: "none", role: "img" });
  const ticks = [el("span"), el("span"), el("span")];
  const node = el("figure.card.chart", null,
    el("figcaption", null, el("h2", null, title), Object.values(series).map(([name, colour]) => el(`span.key.${colour}`, null, name))),
    el("div.plot", null, el("div.ticks", null, ticks), plot, el("div.times", null, el("span", null, span), el("span", null, "now"))));

  function update(samples) {
    const peak = Math.max(0, ...samples.flatMap((sample) => fields.map((field) => sample?.[field] ?? 0)));
    const top = roundUp(peak);
    ticks.forEach((tick, i) => setText(tick, format(top * (1 - i / 2))));
    plot.ariaLabel = `${title}: the peak is ${format(peak)}`;
    arrange(plot, samples.flatMap((sample, i) =>
      fields.filter((field) => sample?.[field] > 0).sort((a, b) => sample[b] - sample[a]).map((field) => {
        const [name, colour] = series[field], height = (100 * sample[field]) / top;
        return svg("rect", { class: colour, x: slots - samples.length + i + 0.15, y: 100 - height, width: 0.7, height },
          svg("title", null, `${name}: ${format(sample[field])}`));
      })));
  }
  return { node, update };
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return unit * [2, 4, 6, 8, 10].find((step) => step * unit >= value);
}
