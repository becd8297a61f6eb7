// Form fields for a tool's arguments, made from its JSON Schema.

import { el } from "./dom.js";

/** json() returns the arguments as text, so that numbers keep every digit. */
export function argumentFields({ properties, required = [] }) {
  if (!properties) {
    const whole = jsonInput("The arguments");
    return { nodes: [labelled("Arguments", "JSON", "", whole.input)], json: () => whole.read() ?? "{}" };
  }
  const fields = Object.entries(properties).map(([name, schema]) => {
    const needed = required.includes(name);
    const { input, read } = inputFor(name, schema, needed);
    const kind = [schema.type ?? "JSON", !needed && "optional"].filter(Boolean).join(" · ");
    return { name, read, node: labelled(name, kind, schema.description, input) };
  });
  const member = ({ name, read }) => (read() === undefined ? [] : `${JSON.stringify(name)}:${read()}`);
  return { nodes: fields.map((field) => field.node), json: () => `{${fields.flatMap(member).join(",")}}` };
}

function labelled(name, kind, description, input) {
  return el("label.field", null,
    el("span", null, el("code", null, name), el("small.muted", null, kind)), description && el("small.muted", null, description), input);
}

/** read() gives the field's JSON, or undefined to leave it out. */
function inputFor(name, schema, needed) {
  const choices = schema.enum ?? (schema.type === "boolean" && [true, false]);
  if (choices) {
    const input = el("select", null, !needed && el("option", { value: "" }, "Not set"),
      choices.map((choice) => el("option", { value: JSON.stringify(choice) }, typeof choice === "string" ? choice : JSON.stringify(choice))));
    return { input, read: () => input.value || undefined };
  }
  if (schema.type === "string") {
    const input = el("textarea", { rows: 1, spellcheck: "false" });
    return { input, read: () => (input.value || needed ? JSON.stringify(input.value) : undefined) };
  }
  return jsonInput(name, schema.type);
}

function jsonInput(name, type) {
  const numeric = type === "integer" || type === "number";
  const input = numeric ? el("input") : el("textarea.code", { rows: 2, spellcheck: "false", placeholder: type === "array" ? "[]" : "{}" });
  function read() {
    const text = input.value.trim();
    try {
      if (text) JSON.parse(text);
    } catch {
      throw new Error(`${name}: want ${numeric ? "a number" : "JSON"}, got ${text}`);
    }
    return text || undefined;
  }
  return { input, read };
}
