// Values as people read them.

const statusNames = { idle: "Idle", running: "Running", awaiting_approval: "Needs approval" };

export const statusName = (status) => statusNames[status] ?? status;

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const count = (n) => compact.format(n);

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export function duration(ms) {
  if (ms < 1) return "<1 ms";
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 3_600_000) return `${(ms / 60_000).toFixed(1)} min`;
  return `${(ms / 3_600_000).toFixed(1)} h`;
}

export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h`;
  return new Date(time).toLocaleDateString(undefined, { month: "short", day: "numeric" });
}

/** Indented JSON in which no invisible character can hide or reorder what a person approves. */
export function pretty(value) {
  const escape = (text) => text.split("").map((unit) => "\\u" + unit.charCodeAt(0).toString(16).padStart(4, "0")).join("");
  return JSON.stringify(value ?? null, null, 2).replace(/(?!\u200d)\p{Cf}/gu, escape);
}

/** Parses JSON, keeping the digits of a number that a double would round. */
export function parseJSON(text) {
  if (!JSON.rawJSON || !/[\d.]{16}|\de\+?\d{3}/i.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value);
}

/** A tool's output, indented if it is JSON. */
export function output(text) {
  try {
    return /^[[{]/.test(text) ? pretty(parseJSON(text)) : text;
  } catch {
    return text;
  }
}

export const failure = (error) => `${error.code}: ${error.message}`;

export function partsText(parts, kind = "text") {
  return (parts ?? []).filter((part) => part.kind === kind).map((part) => part.text).join("\n");
}

export const partsImages = (parts) => (parts ?? []).flatMap((part) => part.image ?? []);
