// A turn's model requests, approvals and calls as bars on one time axis.

import { arrange, el, keyed, setText } from "./dom.js";
import { duration, plural } from "./format.js";
import { spanDetails } from "./span-details.js";

export function timeline() {
  const counts = el("span"), total = el("span.total"), body = el("div.spans");
  const node = el("details.timeline", { open: true }, el("summary", null, counts, total), body);
  const rowsOf = keyed((entry) => entry.key, spanRow);

  /** Returns the timeline's element, or nothing while there is nothing to show. */
  function update(turn) {
    const entries = flatten(turn, "", 0);
    if (!entries.length) return undefined;
    const now = turn.ended ?? Math.max(Date.now(), turn.last);
    const began = Math.min(turn.began, entries[0].span.start);
    const place = axis(began, now, turn.waits);
    const rows = rowsOf(entries);
    rows.forEach((row, i) => row.update(entries[i].span, now, place));
    arrange(body, rows.map((row) => row.node));
    setText(counts, summary(entries.map((entry) => entry.span), turn.tokens));
    setText(total, turn.status === "awaiting_approval" ? "waiting" : duration(now - began));
    return node;
  }
  return { update };
}

/** Lists each span, followed by those of its sub-agent. The parent has the approvals of both. */
function flatten(turn, prefix, depth) {
  return turn.allSpans().filter((span) => depth === 0 || span.kind !== "approval").flatMap((span) => [
    { key: prefix + span.key, span, depth },
    ...(span.child ? flatten(span.child, `${prefix}${span.key}.`, depth + 1) : []),
  ]);
}

/** Maps a time to 0…1. A wait for a person is shortened, or it would squeeze the rest out of sight. */
function axis(began, now, waits) {
  const waitedBy = (time) => waits.reduce((sum, { start, end = now }) => sum + Math.max(0, Math.min(time, end) - start), 0);
  const waited = waitedBy(now), worked = Math.max(now - began - waited, 1);
  const kept = waited ? Math.min(1, worked / 3 / waited) : 1;
  return (time) => Math.min(1, (time - began - waitedBy(time) * (1 - kept)) / (worked + waited * kept));
}

function summary(spans, tokens) {
  const number = (kind) => spans.filter((span) => span.kind === kind).length;
  return [plural(number("model"), "model request"), number("call") && plural(number("call"), "call"), tokens && plural(tokens, "token")]
    .filter(Boolean).join(" · ");
}

function spanRow({ span, depth }) {
  const bar = el("span.bar"), took = el("span.took"), badge = el("span.badge"), body = el("div.span-body");
  const label = el("span.label", { title: span.label }, el("bdi", null, span.label), badge);
  const node = el(`details.span.${span.kind}`, { ontoggle: fillIn }, el("summary", null, label, el("span.track", null, bar), took), body);
  label.style.setProperty("--depth", depth);
  let filledFor;

  function fillIn() {
    const stage = `${span.end} ${span.changes?.length} ${span.session}`;
    if (!node.open || filledFor === stage) return;
    filledFor = stage;
    arrange(body, spanDetails(span));
  }

  function update(latest, now, place) {
    span = latest;
    const [from, to] = [place(span.start), place(span.end ?? now)];
    bar.style.setProperty("--from", from);
    bar.style.setProperty("--width", Math.max(0, to - from));
    node.classList.toggle("live", span.end === undefined);
    node.classList.toggle("failed", Boolean(span.error));
    setText(took, span.kind === "approval" && span.end === undefined ? "…" : duration((span.end ?? now) - span.start));
    setText(badge, badgeText(span));
    fillIn();
  }
  return { node, update };
}

function badgeText({ kind, error, answer, changes, session }) {
  if (kind === "approval") return answer ? (answer.approved ? "approved" : "denied") : "approval";
  if (error) return error.code;
  if (session) return "agent";
  return changes?.length ? "state" : "";
}
