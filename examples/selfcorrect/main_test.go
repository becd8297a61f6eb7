package main

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/tools"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func transcript(t *testing.T, tool tools.Tool) string {
	var out strings.Builder
	require.NoError(t, converse(t.Context(), tool, &out))
	return out.String()
}

func TestItSaysThatItIsScriptedThenCorrectsNameAndArguments(t *testing.T) {
	assert.Regexp(t, `(?s)^The model is a script.*unknown_tool.*invalid_arguments.*can see: Oslo has 14 days`, transcript(t, weather))
}

func TestTheCorrectionsComeFromTheErrors(t *testing.T) {
	type shorter struct {
		City string `json:"city"`
		Days int    `json:"days" jsonschema:"maximum=5"`
	}
	var got []shorter
	transcript(t, tools.New("outlook", "Another name and another limit", func(_ context.Context, in shorter) (string, error) {
		got = append(got, in)
		return "Rain.", nil
	}))
	assert.Equal(t, []shorter{{"Oslo", 5}}, got, "only the corrected call reaches the tool")
}

func TestItGivesUpOnAnErrorThatOffersNoCorrection(t *testing.T) {
	broken := tools.New("forecast", "Always fails", func(context.Context, map[string]any) (string, error) {
		return "", errors.New("the satellite is down")
	})
	assert.Regexp(t, `satellite is down\nmodel: I could not get a forecast.\n$`, transcript(t, broken))
}
