// Package simulate runs many simulated users against an agent, on the real
// runtime and a simulated model, and checks the runtime's guarantees and the
// caller's own invariants.
//
//	report, err := simulate.Run(ctx, simulate.Config{
//		Agents: []runtime.Agent{support}, Tools: supportTools,
//		Sessions: 1000, Latency: 50 * time.Millisecond, Faults: 0.05,
//	})
//
// No agent's own model is ever called, and no tool runs unless it is named in
// [Config].Real or Pure. A simulation without Wire, and with the default store,
// also runs under testing/synctest, where its waits take no time.
//
// The simulated [Model] and its [Endpoint] can be used alone, and [Demo] is a
// model for showing the runtime to a person.
package simulate
