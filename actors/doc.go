// Package actors runs sessions on Proto.Actor. Hosts use package runtime, which
// is a thin layer over the [System] here. Only the types that runtime names, such
// as [Agent] and [Limits], are kept stable for them.
//
// There are four kinds of actor:
//
//   - The directory starts and stops session actors. Every command passes
//     through it, so it knows when a session has nothing on its way.
//   - A session actor owns one conversation: its journal, folded.
//   - Tool actors run the code of tools, one job each at a time.
//   - The registry owns the tool table and the MaxConcurrent slots.
//
// Only tool actors ever block. The others start slow work elsewhere, and get
// its outcome as a message, which they ignore if they have moved on.
//
// A session actor changes its state only by recording a fact. The fact is folded
// in at once and joins the next batch for the store. Whatever the outside could
// notice waits until that batch is stored: an event, an answer to a caller, a
// model request, the start of a call. If the store fails, the actor forgets all
// that it knows, just as if the process had crashed, and the next command
// reloads the journal. So there is one way to recover, and nobody has ever seen
// what was lost.
package actors
