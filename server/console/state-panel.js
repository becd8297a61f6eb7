// A session's current state and usage.

import { arrange, el, keyed, verbatim } from "./dom.js";
import { pretty } from "./format.js";

const shownCharacters = 50_000;

export function statePanel() {
  const facts = el("dl.facts"), values = el("div.values");
  const nothing = el("p.muted", null, "Nothing yet. What tools remember appears here.");
  const node = el("aside.state", { "aria-label": "State" }, el("h2", null, "Session"), facts, el("h2", null, "State"), values);
  const valuesOf = keyed(([key, text]) => `${key}\n${text}`, ([key, text]) => verbatim(key, text));

  function update(info) {
    const rows = {
      Agent: info?.agent,
      "Input tokens": info?.usage.input_tokens.toLocaleString(),
      "Output tokens": info?.usage.output_tokens.toLocaleString(),
      Updated: info && new Date(info.updated).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }),
    };
    arrange(facts, Object.entries(rows).flatMap(([name, value]) => [el("dt", null, name), el("dd", null, value ?? "–")]));
    const entries = Object.entries(info?.state ?? {}).map(([key, value]) => [key, cut(pretty(value))]);
    arrange(values, entries.length ? valuesOf(entries) : [nothing]);
  }
  return { node, update };
}

function cut(text) {
  const missing = text.length - shownCharacters;
  return missing > 0 ? `${text.slice(0, shownCharacters)}\n… and ${missing.toLocaleString()} more characters` : text;
}
