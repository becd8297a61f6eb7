package simulate_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/simulate"
)

// written returns a report as text, JSON and HTML.
func written(t *testing.T, report *simulate.Report) (text, encoded, page string) {
	var out [3]strings.Builder
	require.NoError(t, errors.Join(report.WriteText(&out[0]), report.WriteJSON(&out[1]), report.WriteHTML(&out[2])))
	return out[0].String(), out[1].String(), out[2].String()
}

func TestAReportHasTheSameFiguresInEveryForm(t *testing.T) {
	report := run(t, simulate.Config{Faults: 0.1})
	text, encoded, page := written(t, report)
	for _, form := range []string{text, page} {
		assert.Contains(t, form, fmt.Sprintf("20 sessions, 60 turns and %d tool calls", report.ToolCalls))
		assert.Contains(t, form, "No violations")
		assert.Contains(t, form, "Faults caused")
	}
	var keys map[string]any
	require.NoError(t, json.Unmarshal([]byte(encoded), &keys))
	assert.Subset(t, keys, map[string]any{
		"turns": 60.0, "tool_calls": float64(report.ToolCalls), "violations": 0.0,
		"peak_concurrent_turns": float64(report.PeakConcurrentTurns), "turns_per_second": report.TurnsPerSecond,
	})
	assert.Equal(t, 6, strings.Count(page, `<path class="line`))
	assert.NotRegexp(t, `(?i)<script|src=|href=|url\(|NaN|ZgotmplZ`, page)
}

func TestAViolationsTextStaysText(t *testing.T) {
	report := run(t, simulate.Config{
		Sessions: 110, Turns: 1,
		Invariants:    []simulate.Invariant{{Name: "<b>", Check: func(runtime.Transcript) error { return errors.New("\x1b[2J<script>") }}},
		ReplayCommand: func(session int) string { return fmt.Sprint("simulate --replay ", session) },
	})
	assert.EqualValues(t, 110, report.Violations)
	assert.Len(t, report.Details, 100)
	text, _, page := written(t, report)
	assert.NotContains(t, text, "\x1b")
	assert.Contains(t, text, fmt.Sprint("replay: simulate --replay ", report.Details[0].Number))
	assert.NotContains(t, page, "<script")
}

func TestAnEmptyReportCanBeWritten(t *testing.T) {
	text, _, page := written(t, new(simulate.Report))
	assert.NotContains(t, text+page, "NaN")
}
