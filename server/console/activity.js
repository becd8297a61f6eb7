// The activity page: live charts, from the differences between readings of the totals.

import { poll, request } from "./api.js";
import { chart, slots } from "./chart.js";
import { arrange, el } from "./dom.js";
import { count, duration } from "./format.js";

const intervalMs = 2000;
const readings = new EventTarget();
let latest, samples = [];

const sum = (counts) => Object.values(counts).reduce((total, n) => total + n, 0);
const failures = (outcomes) => sum(outcomes) - outcomes.ok - (outcomes.cancelled ?? 0);

/** Reads from sign-in on, so that the charts have a past when the page is opened. */
export function recordActivity(signal) {
  [latest, samples] = [undefined, []];
  poll(intervalMs, signal, async () => {
    const now = await request("v1/stats", { signal }).catch(() => undefined);
    if (signal.aborted) return;
    samples = [...samples, now && latest && between(latest, now)].slice(-slots);
    latest = now;
    readings.dispatchEvent(new Event("read"));
  });
}

/** Gives nothing across a restart, which sets the totals back. */
function between(before, now) {
  const seconds = (Date.parse(now.at) - Date.parse(before.at)) / 1000;
  const turns = sum(now.turns) - sum(before.turns);
  if (turns < 0 || seconds <= 0) return undefined;
  const buckets = now.latency.map((bucket, i) => ({ ...bucket, count: bucket.count - before.latency[i].count }));
  const timed = sum(buckets.map((bucket) => bucket.count));
  const meanMs = timed ? (1000 * (now.worked_seconds - before.worked_seconds)) / timed : 0;
  return {
    turns: turns / seconds,
    failedTurns: (failures(now.turns) - failures(before.turns)) / seconds,
    failedCalls: (failures(now.calls) - failures(before.calls)) / seconds,
    meanMs,
    p95Ms: timed ? Math.max(meanMs, percentileBound(buckets, 0.95 * timed)) : 0,
  };
}

function percentileBound(buckets, rank) {
  let seen = 0;
  const bucket = buckets.find(({ count }) => (seen += count) >= rank);
  return 1000 * (bucket.up_to_seconds ?? buckets.at(-2).up_to_seconds);
}

export function activityPage(_, signal) {
  const span = `${(slots * intervalMs) / 60_000} min ago`;
  const tiles = el("div.tiles"), outcomes = el("div.card.chart");
  const charts = [
    chart("Turns per second", span, count, { turns: ["Turns", "accent"] }),
    chart("Turn latency", span, (ms) => (ms ? duration(ms) : "0"), { p95Ms: ["95% within", "faint"], meanMs: ["Mean", "teal"] }),
    chart("Errors per second", span, count, { failedCalls: ["Calls", "amber"], failedTurns: ["Turns", "red"] }),
  ];

  function render() {
    charts.forEach((one) => one.update(samples));
    if (!latest) return arrange(tiles, [el("p.muted", null, "Waiting for the server…")]);
    arrange(tiles, Object.entries({
      "Running turns": latest.running_turns, "Running calls": latest.running_calls, "Queued messages": latest.queued_messages,
      "Sessions in memory": latest.resident_sessions, "Turns ended": sum(latest.turns), "Tokens used": latest.usage.total_tokens,
    }).map(([name, value]) => el("div.card.tile", null, el("span.muted", null, name), el("strong", null, count(value)))));
    arrange(outcomes, [el("h2", null, "Outcomes since the server started"), outcomeTable(latest)]);
  }
  readings.addEventListener("read", render, { signal });
  render();
  return { node: el("div.scroll", null, el("div.activity", null, tiles, el("div.charts", null, charts.map((one) => one.node), outcomes))) };
}

function outcomeTable({ turns, calls }) {
  const cell = (n = 0) => el("td.right", null, n.toLocaleString());
  return el("table", null,
    el("tr", null, el("th.left", null, "Outcome"), el("th.right", null, "Turns"), el("th.right", null, "Calls")),
    Object.keys({ ok: 0, ...turns, ...calls }).map((code) =>
      el("tr", null, el("td", null, el("code", null, code)), cell(turns[code]), cell(calls[code]))));
}
