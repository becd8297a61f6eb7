// Command peers runs one workload on this runtime and on other Go agent
// libraries, side by side, and prints the costs and their ratios as Markdown.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agentruntime/agent-runtime/bench/workload"
)

type contender struct {
	name  string
	build workload.Builder // nil for Fantasy, which is a program of its own
	wires []workload.Wire
}

var (
	overHTTP  = []workload.Wire{workload.Chat, workload.Responses}
	framework = []workload.Wire{workload.Chat, workload.InProcess}

	// contenders has this runtime first and the floor, which is no peer, last.
	contenders = []contender{
		{"agent-runtime", func(setup workload.Setup) (workload.Subject, error) { return workload.Runtime(setup) }, append(overHTTP, workload.InProcess)},
		{"Eino react", einoReact, framework},
		{"Eino adk", einoADK, framework},
		{"Fantasy", nil, framework},
		{"openai-go loop", sdkLoop, overHTTP},
		{"net/http floor", floor, overHTTP},
	}
)

type scenario struct {
	wire workload.Wire
	workload.Shape
	pace time.Duration
}

func (s scenario) String() string {
	name := fmt.Sprintf("%s, %d messages", s.wire, s.History)
	if s.Cold {
		name += ", just woken"
	}
	if s.pace > 0 {
		name += fmt.Sprintf(", chunks %s apart", s.pace)
	}
	return name
}

func scenarios() (list []scenario) {
	for _, wire := range []workload.Wire{workload.Chat, workload.Responses, workload.InProcess} {
		for _, history := range []int{0, 50, 500} {
			list = append(list, scenario{wire: wire, Shape: workload.Shape{History: history}})
		}
		if wire == workload.Chat {
			list = append(list,
				scenario{wire: wire, Shape: workload.Shape{History: 500, Cold: true}},
				scenario{wire: wire, Shape: workload.Shape{History: 50}, pace: 10 * time.Millisecond})
		}
	}
	return list
}

func main() {
	workload.ServeIfAsked()
	workload.SampleIfAsked(func(name string) workload.Builder {
		return contenders[slices.IndexFunc(contenders, func(c contender) bool { return c.name == name })].build
	})
	var b bench
	flag.IntVar(&b.rounds, "rounds", 5, "runs of each contender, taken in turn; the median counts")
	flag.DurationVar(&b.length, "time", 500*time.Millisecond, "the least time that one run takes")
	flag.StringVar(&b.only, "only", "", "run the rows whose name contains this")
	flag.Parse()
	if err := b.run(); err != nil {
		log.Fatal(err)
	}
}

type bench struct {
	rounds        int
	length        time.Duration
	only          string
	self, fantasy string // programs
}

func (b *bench) run() (err error) {
	if b.self, err = os.Executable(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "peers")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b.fantasy = filepath.Join(dir, "fantasy.exe")
	if output, err := exec.Command("go", "-C", "fantasy", "build", "-o", b.fantasy).CombinedOutput(); err != nil {
		return fmt.Errorf("building Fantasy's program, which works from bench/peers only: %w\n%s", err, output)
	}

	fmt.Print("| CPU µs per turn |")
	for _, c := range contenders {
		fmt.Printf(" %s |", c.name)
	}
	fmt.Printf(" Best peer ÷ agent-runtime |\n|---|%s\n", strings.Repeat("--:|", len(contenders)+1))
	for _, s := range scenarios() {
		url, stop, err := workload.StartServer(s.pace)
		if err != nil {
			return err
		}
		err = b.row(s.String(), workload.Sample{Wire: s.wire, URL: url, Shape: s.Shape, Length: b.length})
		if stop(); err != nil {
			return err
		}
	}
	return errors.Join(
		b.row("KB per waiting turn, caller blocked in Send", workload.Sample{Wire: workload.InProcess}),
		b.row("KB per waiting turn, after Start", workload.Sample{Wire: workload.InProcess, Started: true}))
}

func (b *bench) row(name string, sample workload.Sample) error {
	if !strings.Contains(name, b.only) {
		return nil
	}
	figures := make([][]float64, len(contenders))
	for range b.rounds {
		for i, c := range contenders {
			if !slices.Contains(c.wires, sample.Wire) {
				continue
			}
			program := b.self
			if sample.Subject = c.name; c.build == nil {
				program = b.fantasy
			}
			figure, err := sample.TakeIn(program)
			if err != nil {
				return fmt.Errorf("%s, %s: %w", name, c.name, err)
			}
			figures[i] = append(figures[i], figure)
		}
	}
	printRow(name, figures)
	return nil
}

func printRow(name string, figures [][]float64) {
	fmt.Printf("| %s |", name)
	own, best := 0.0, math.Inf(1)
	for i, runs := range figures {
		if runs == nil {
			fmt.Print(" |")
			continue
		}
		slices.Sort(runs)
		median := runs[len(runs)/2]
		if fmt.Printf(" %.*f |", decimals(median), median); i == 0 {
			own = median
		} else if i < len(contenders)-1 {
			best = min(best, median)
		}
	}
	fmt.Printf(" **%.2f×** |\n", best/own)
}

func decimals(value float64) int {
	if value < 100 {
		return 1
	}
	return 0
}
