package simulate

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// WriteText writes a summary for a terminal, without colours.
func (r *Report) WriteText(w io.Writer) error {
	const maxShown = 5
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n\n", r.Settings.describe())
	for _, row := range slices.Concat(r.figures(), r.troubles()) {
		fmt.Fprintf(&text, "  %-18s%s\n", row.Name, row.Value)
	}
	fmt.Fprintf(&text, "\n%s\n", r.verdict())
	for _, violation := range r.Details[:min(len(r.Details), maxShown)] {
		fmt.Fprintf(&text, "\n%s\n", violation)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// String gives the violation and how to replay it, on two lines without control characters.
func (v Violation) String() string {
	where := v.Check
	if v.Session != "" {
		where += " in " + v.Session
	}
	return printable(where+": "+v.Detail) + "\n  replay: " + printable(v.Replay)
}

// String gives one short line.
func (p Progress) String() string {
	return fmt.Sprintf("%3.0f%%  %s  %s in flight  %s  %s",
		100*p.Done, count(p.Turns, "turn"), humanize.Comma(p.InFlight), size(p.MemoryBytes), count(p.Violations, "violation"))
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// row is one line of the summary, in the terminal and on the page.
type row struct{ Name, Value string }

func (r *Report) figures() []row {
	rows := []row{
		{"Work", fmt.Sprintf("%s, %s and %s in %s",
			count(r.Sessions, "session"), count(r.Turns, "turn"), count(r.ToolCalls, "tool call"), millis(1000*r.Seconds))},
		{"Throughput", fmt.Sprintf("%s turns/s, up to %s at once", number(r.TurnsPerSecond), humanize.Comma(r.PeakConcurrentTurns))},
		{"Latency", r.Latency.describe()},
		{"First text", r.FirstText.describe()},
		{"In the runtime", fmt.Sprintf("%s (%s of latency)", r.RuntimeLatency.describe(), percent(r.RuntimeShare))},
		{"CPU", millis(r.CPUMicrosPerTurn/1000) + " per turn, with the simulator's own"},
		{"Memory", fmt.Sprintf("%s at the peak (%s live), %s per session", size(r.PeakMemoryBytes), size(r.PeakLiveBytes), size(r.BytesPerSession))},
	}
	if r.Settings.Idle > 0 {
		rows = append(rows, row{"Idle sessions", fmt.Sprintf("%s, at %s each", humanize.Comma(int64(r.Settings.Idle)), size(r.IdleBytesPerSession))})
	}
	return rows
}

func (r *Report) troubles() (rows []row) {
	for _, group := range r.groups() {
		parts := make([]string, len(group.Counts))
		for i, entry := range group.Counts {
			parts[i] = entry.Name + " " + humanize.Comma(entry.Count)
		}
		const perLine = 4
		for line := range slices.Chunk(parts, perLine) {
			rows, group.Title = append(rows, row{group.Title, strings.Join(line, ", ")}), ""
		}
	}
	return rows
}

// group is some counts by name, the largest first.
type group struct {
	Title  string
	Counts []namedCount
}

type namedCount struct {
	Name  string
	Count int64
}

func (r *Report) groups() []group {
	return slices.DeleteFunc([]group{
		{"Faults caused", ranked(r.Faults)},
		{"Turn errors", ranked(r.TurnErrors)},
		{"Call errors", ranked(r.CallErrors)},
		{"Retried requests", ranked(r.Retried)},
	}, func(g group) bool { return len(g.Counts) == 0 })
}

func ranked[Name ~string](counts map[Name]int64) (list []namedCount) {
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		list = append(list, namedCount{printable(string(name)), counts[name]})
	}
	slices.SortStableFunc(list, func(a, b namedCount) int { return cmp.Compare(b.Count, a.Count) })
	return list
}

func (r *Report) verdict() string {
	verdict := fmt.Sprintf("No violations in %d checks.", len(r.Checks))
	if r.Violations > 0 {
		verdict = count(r.Violations, "violation") + "."
	}
	if r.Interrupted {
		verdict += " Interrupted: the sessions still at work were not audited."
	}
	return verdict
}

func (s Settings) describe() string {
	load := count(int64(s.Sessions), "session")
	switch {
	case s.Replay > 0:
		load = fmt.Sprintf("Session %d alone", s.Replay)
	case s.Rate > 0:
		load = number(s.Rate) + " new sessions a second"
	}
	if s.DurationSeconds > 0 {
		load += " for " + millis(1000*s.DurationSeconds)
	}
	model := "model latency " + millis(s.LatencyMillis)
	if s.Wire {
		model += " over HTTP"
	}
	return fmt.Sprintf("%s, %s each, %s, faults %s, seed %d", load, count(int64(s.Turns), "turn"), model, percent(s.Faults), s.Seed)
}

func (l Latency) describe() string {
	if l.Count == 0 {
		return "not measured"
	}
	return fmt.Sprintf("p50 %s, p99 %s, p99.9 %s", millis(l.P50), millis(l.P99), millis(l.P999))
}

func count(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

// number keeps three digits, or all that come before the point.
func number(value float64) string {
	if value >= 100 {
		return humanize.Comma(int64(value + 0.5))
	}
	return fmt.Sprintf("%.3g", value)
}

func percent(fraction float64) string { return number(100*fraction) + "%" }

func size(bytes int64) string { return humanize.Bytes(uint64(max(bytes, 0))) }

func millis(ms float64) string {
	switch length := time.Duration(ms * float64(time.Millisecond)); {
	case length == 0:
		return "0"
	case length < time.Millisecond:
		return number(1000*ms) + " µs"
	case length < time.Second:
		return number(ms) + " ms"
	default:
		return number(ms/1000) + " s"
	}
}
