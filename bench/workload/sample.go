package workload

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"time"
)

const sampleVariable = "AGENT_RUNTIME_BENCH_SAMPLE"

// Builder makes a subject.
type Builder func(Setup) (Subject, error)

// Sample is one measurement, taken in a process of its own so that no subject
// inherits another's heap, goroutines or connections.
type Sample struct {
	Subject string
	Wire    Wire
	URL     string
	Shape   Shape
	// Length is the least time to measure CPU for, in µs per turn. Without it the
	// sample is of [WaitingMemory], in KB.
	Length  time.Duration
	Started bool
}

// TakeIn runs a program that calls [SampleIfAsked], and returns its figure.
func (s Sample) TakeIn(program string) (float64, error) {
	encoded, err := json.Marshal(s)
	if err != nil {
		return 0, err
	}
	child := exec.Command(program)
	child.Env, child.Stderr = append(os.Environ(), sampleVariable+"="+string(encoded)), os.Stderr
	output, err := child.Output()
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(string(output), 64)
}

// SampleIfAsked takes the sample and exits, in a process that [Sample.TakeIn]
// started. In any other process it returns at once.
func SampleIfAsked(builderOf func(subject string) Builder) {
	var s Sample
	if json.Unmarshal([]byte(os.Getenv(sampleVariable)), &s) != nil {
		return
	}
	figure, err := s.take(builderOf(s.Subject))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(figure)
	os.Exit(0)
}

func (s Sample) take(build Builder) (float64, error) {
	if s.Length == 0 {
		held, err := WaitingMemory(build, s.Started)
		return held / 1000, err
	}
	subject, err := build(Setup{Wire: s.Wire, URL: s.URL})
	if err != nil {
		return 0, err
	}
	// One batch goes untimed, to open the connections.
	if _, err := Measure(subject, s.Shape, func(Cost) bool { return true }); err != nil {
		return 0, err
	}
	cost, err := Measure(subject, s.Shape, func(cost Cost) bool { return cost.Wall >= s.Length })
	return cost.Micros(), err
}
