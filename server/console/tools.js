// The registry page: the list of tools beside one that can be tried.

import { post, request } from "./api.js";
import { arrange, el, emptyState, icon, markCurrent, report, verbatim } from "./dom.js";
import { duration, failure, output, pretty } from "./format.js";
import { moveByArrows } from "./session-list.js";
import { argumentFields } from "./tool-form.js";

export function toolsPage(_, signal) {
  const list = el("nav.rows", { "aria-label": "Tools", onkeydown: moveByArrows });
  const search = el("input", { type: "search", placeholder: "Filter tools", "aria-label": "Filter tools", oninput: filter });
  const side = el("aside.side", null, el("div.side-head", null, search), list);
  const node = el("div.split", null, side);
  let rows = [];
  const loaded = request("v1/tools", { signal }).then(({ tools }) => {
    rows = tools.map((tool) => ({ tool, link: toolRow(tool) }));
    filter();
  }, report);

  function filter() {
    const wanted = search.value.trim().toLowerCase();
    arrange(list, rows.map(({ link }) => link).filter((link) => link.textContent.toLowerCase().includes(wanted)));
  }

  async function open(name) {
    await loaded;
    const tool = rows.find((row) => row.tool.name === name)?.tool;
    rows.forEach((row) => markCurrent(row.link, row.tool === tool));
    node.classList.toggle("opened", Boolean(tool));
    arrange(node, [side, tool ? toolPane(tool) : el("section.pane", null, rows.length
      ? emptyState("The registry", "Pick a tool to read its definition, and try it without a model.")
      : emptyState("No tools", "None is registered for this tenant."))]);
    node.querySelector(".pane h1")?.focus();
  }
  return { node, open };
}

function toolRow({ name, description }) {
  return el("a.row", { href: `#/tools/${encodeURIComponent(name)}` }, el("code.name", null, name), el("span.about", null, description));
}

function toolPane(tool) {
  const traits = [
    tool.needs_approval && el("span.chip.warn", null, "Needs approval"),
    tool.idempotent && el("span.chip", null, "Idempotent"),
    tool.sequential && el("span.chip", null, "Sequential"),
    tool.agent && el("span.chip", null, "Sub-agent"),
  ];
  return el("section.pane", null,
    el("header.pane-head", null,
      el("a.button.quiet.square.back", { href: "#/tools", "aria-label": "Back to the list" }, icon("back")),
      el("h1", { tabindex: -1 }, el("code", null, tool.name)), traits),
    el("div.scroll", null, el("div.column", null,
      el("p.description", null, tool.description),
      tryForm(tool),
      el("details.schema", null, el("summary", null, "JSON Schema"), el("pre", { tabindex: 0 }, pretty(tool.schema))))));
}

function tryForm({ name, schema, needs_approval: needsApproval }) {
  const fields = argumentFields(schema);
  const result = el("div.result", { "aria-live": "polite" });
  let running = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (running) return;
    running = true;
    arrange(result, [el("p.muted", null, "Running…")]);
    const began = performance.now();
    try {
      const call = await post(`v1/tools/${encodeURIComponent(name)}/call`, fields.json());
      const took = duration(performance.now() - began);
      arrange(result, [call.error ? verbatim("Error", failure(call.error), "bad") : verbatim(`Result · ${took}`, output(call.output))]);
    } catch (error) {
      arrange(result, [verbatim("Refused", error.code ? failure(error) : error.message, "bad")]);
    }
    running = false;
  }
  return el("form.card.try", { onsubmit },
    el("h2", null, "Try it"),
    el("p.muted", null, needsApproval
      ? "A call that needs approval is refused here. Ask for it in a session."
      : "The tool really runs, with an empty state that is not kept."),
    fields.nodes, el("button.primary", null, "Run"), result);
}
