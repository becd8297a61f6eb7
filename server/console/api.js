// The server's API. Every URL is relative, so that the console works under any prefix.

import { parseJSON } from "./format.js";

const tokenKey = `agent-runtime token ${location.pathname}`;

export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  set: (value) => sessionStorage.setItem(tokenKey, value),
  forget: () => sessionStorage.removeItem(tokenKey),
};

export const sessionPath = (id) => `v1/sessions/${encodeURIComponent(id)}`;

class APIError extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

async function send(path, { headers = {}, ...options }) {
  if (token.get()) headers = { ...headers, Authorization: `Bearer ${token.get()}` };
  const response = await fetch(path, { headers, ...options }).catch((error) => {
    throw error.name === "AbortError" ? error : new APIError({ code: "unreachable", message: "The server cannot be reached." });
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("unauthenticated"));
  const body = await response.json().catch(() => ({})); // a proxy's error is not JSON
  throw new APIError(body.error ?? { code: "unreachable", message: `The server answered ${response.status}.` });
}

export async function request(path, options = {}) {
  const text = await (await send(path, options)).text();
  return text ? parseJSON(text) : null;
}

export function post(path, body = "{}", headers = {}) {
  return request(path, { method: "POST", body, headers: { "Content-Type": "application/json", ...headers } });
}

/** Yields a stream's events. EventSource will not do, since it cannot send a token. */
export async function* events(path, { onOpen, ...options }) {
  const response = await send(path, options);
  onOpen?.();
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = piece.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const line of lines.filter((line) => line.startsWith("data: "))) {
      const event = parseJSON(line.slice("data: ".length));
      if (!event.type) throw new APIError(event.error);
      yield event;
    }
  }
}

/** Follows a session from a cursor across dropped connections, until it is gone or signal aborts. */
export async function follow(id, cursor, { signal, onEvent, onConnection }) {
  for (let failures = 0; !signal.aborted; failures++) {
    const onOpen = () => {
      failures = 0;
      onConnection(true);
    };
    try {
      for await (const event of events(`${sessionPath(id)}/events`, { signal, onOpen, headers: { "Last-Event-ID": cursor } })) {
        if (signal.aborted) return;
        cursor = event.seq ?? cursor;
        onEvent(event);
      }
    } catch (error) {
      if (signal.aborted || error.code === "not_found") throw error;
    }
    onConnection(false);
    await pause(Math.min(500 * 2 ** failures, 8000));
  }
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Runs task again and again while the tab is in view, until signal aborts. */
export async function poll(intervalMs, signal, task) {
  while (!signal.aborted) {
    if (!document.hidden) await task();
    await pause(intervalMs);
  }
}
