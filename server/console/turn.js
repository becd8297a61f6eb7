// A turn is its events, folded. Nothing here touches the page.

/**
 * spans are the timeline's bars: { key, kind, label, start, end, … }, in milliseconds.
 * waits are the stretches in which the turn did nothing but wait for a person.
 * It copes with a turn whose beginning lies before the events that were loaded.
 */
export class Turn {
  messages = [];
  spans = [];
  waits = [];
  draft = { text: "", reasoning: "" };
  tokens = 0;
  status = "queued";
  #calls = new Map();
  #started = false;

  apply(event) {
    const at = event.at ? Date.parse(event.at) : this.last;
    if (event.seq && event.type !== "accepted") this.#advance(at);
    this.#handlers[event.type]?.(event, at);
    if (event.seq) this.last = at;
  }

  /** The spans, and the model request that is under way or that the turn ended in. */
  allSpans() {
    const asking = this.status === "running" && this.spans.every((span) => span.end !== undefined);
    return asking ? [...this.spans, this.#request(this.last)] : this.spans;
  }

  #advance(at) {
    this.began ??= at;
    if (this.status === "awaiting_approval") this.waits.at(-1).end = at;
    this.status = "running";
  }

  #request(start) {
    return { key: `model ${this.spans.length}`, kind: "model", label: "model", start };
  }

  #call(event, at) {
    if (!this.#calls.has(event.call_id)) {
      const call = event.call ?? this.#asked(event.call_id);
      const span = { key: event.call_id, kind: "call", label: call?.name ?? event.result?.name ?? "call", call, start: at, changes: [] };
      this.#calls.set(event.call_id, span);
      this.spans.push(span);
    }
    return this.#calls.get(event.call_id);
  }

  #asked(id) {
    return this.messages.findLast(({ message }) => message.calls)?.message.calls.find((call) => call.id === id);
  }

  /** Whether a cancel met a model request, and not a call or a wait in the queue. */
  #wasAsking() {
    return this.#started && this.spans.every((span) => span.end !== undefined && span.error?.code !== "cancelled");
  }

  #dropDraft() {
    this.draft = { text: "", reasoning: "" };
  }

  #handlers = {
    text_delta: ({ text }) => (this.draft.text += text),
    reasoning_delta: ({ text }) => (this.draft.reasoning += text),
    reset: () => this.#dropDraft(),
    accepted: (event) => this.messages.push(event),
    turn_started: () => (this.#started = true),
    message_added: (event) => {
      this.messages.push(event);
      if (!event.turn) this.status = "done";
    },
    compacted: (event) => this.messages.push(event),
    usage: ({ usage }) => (this.tokens += usage.total_tokens),
    model_replied: (event, at) => {
      this.#dropDraft();
      this.spans.push({ ...this.#request(at - (event.took_ns ?? 0) / 1e6), end: at, reply: event });
      this.messages.push(event);
    },
    approval_requested: (event, at) => {
      this.spans.push({ key: `approval ${event.call_id}`, kind: "approval", label: event.call.name, call: event.call, start: at });
    },
    approval_answered: (event, at) => {
      const span = this.spans.find(({ key }) => key === `approval ${event.call_id}`);
      if (span) Object.assign(span, { end: at, answer: event });
    },
    awaiting_approval: (_, at) => {
      this.status = "awaiting_approval";
      this.waits.push({ start: at });
    },
    call_started: (event, at) => this.#call(event, at),
    call_delegated: (event, at) => (this.#call(event, at).session = event.session),
    call_finished: (event, at) => Object.assign(this.#call(event, at), { end: at, result: event.result, error: event.result.error }),
    state_changed: (event, at) => {
      if (event.call_id) this.#call(event, at).changes.push(...event.changes);
      if (!event.turn) this.status = "done";
    },
    child: (event) => {
      const span = this.#calls.get(event.call_id);
      if (!span || event.child.seq <= span.childCursor) return;
      span.childCursor = event.child.seq ?? span.childCursor;
      (span.child ??= new Turn()).apply(event.child);
    },
    turn_ended: (event, at) => {
      if (event.error?.code === "model_error" || (event.status === "cancelled" && this.#wasAsking())) {
        this.spans.push({ ...this.#request(this.last ?? at), end: at, error: event.error });
      }
      for (const span of this.spans) span.end ??= at;
      this.#dropDraft();
      Object.assign(this, { status: event.status, error: event.error, ended: at });
    },
  };
}
