package simulate

import (
	"fmt"
	"math"
	"strings"
)

// The plot's edges inside a chart's view box of 480 by 220.
const plotLeft, plotRight, plotTop, plotBottom = 58.0, 462.0, 10.0, 194.0

// chart is a line chart of the timeline, laid out for the page's template.
type chart struct {
	Title  string
	Lines  []chartLine
	X, Y   []chartTick
	Points []chartPoint
}

type (
	chartLine struct{ Name, Path string }
	chartTick struct {
		At    float64
		Label string
	}
	// chartPoint is the strip that shows a sample's values under the pointer.
	chartPoint struct {
		Left, Width float64
		Label       string
	}
)

// series is one line. Its value is NaN where a sample has none.
type series struct {
	name  string
	value func(Sample) float64
}

func (r *Report) charts() []chart {
	ifAny := func(ms float64) float64 {
		if ms == 0 {
			return math.NaN()
		}
		return ms
	}
	bytes := func(value float64) string { return size(int64(value)) }
	return []chart{
		newChart("Turns a second", r.Timeline, number, series{"ended", func(s Sample) float64 { return s.TurnsPerSecond }}),
		newChart("Turns in flight", r.Timeline, number, series{"in flight", func(s Sample) float64 { return float64(s.InFlight) }}),
		newChart("Latency", r.Timeline, millis,
			series{"p50", func(s Sample) float64 { return ifAny(s.P50) }},
			series{"p99", func(s Sample) float64 { return ifAny(s.P99) }}),
		newChart("Memory", r.Timeline, bytes,
			series{"live", func(s Sample) float64 { return float64(s.LiveBytes) }},
			series{"held", func(s Sample) float64 { return float64(s.MemoryBytes) }}),
	}
}

func newChart(title string, timeline []Sample, format func(float64) string, lines ...series) chart {
	c := chart{Title: title}
	var end, highest float64
	for _, sample := range timeline {
		end = sample.Seconds
		for _, line := range lines {
			if value := line.value(sample); value > highest {
				highest = value
			}
		}
	}
	xStep, yStep := roundStep(end), roundStep(highest)
	top := yStep * max(math.Ceil(highest/yStep), 1)
	x := func(seconds float64) float64 { return tenths(plotLeft + ratio(seconds, end)*(plotRight-plotLeft)) }
	y := func(value float64) float64 { return tenths(plotBottom - value/top*(plotBottom-plotTop)) }
	for at := 0.0; at <= end; at += xStep {
		c.X = append(c.X, chartTick{x(at), millis(1000 * at)})
	}
	for at := 0.0; at < top+yStep/2; at += yStep {
		c.Y = append(c.Y, chartTick{y(at), format(at)})
	}

	paths, left := make([][]string, len(lines)), plotLeft
	for _, sample := range timeline {
		label := "At " + millis(1000*sample.Seconds)
		for i, line := range lines {
			if value := line.value(sample); !math.IsNaN(value) {
				paths[i] = append(paths[i], fmt.Sprintf("%g,%g", x(sample.Seconds), y(value)))
				label += "\n" + line.name + ": " + format(value)
			}
		}
		c.Points, left = append(c.Points, chartPoint{left, tenths(x(sample.Seconds) - left), label}), x(sample.Seconds)
	}
	for i, line := range lines {
		if len(paths[i]) > 0 { // the closing "h0" makes a dot of a single sample
			c.Lines = append(c.Lines, chartLine{line.name, "M" + strings.Join(paths[i], " ") + "h0"})
		}
	}
	return c
}

// roundStep returns 1, 2 or 5 times a power of ten, of which at most five cover the span.
func roundStep(span float64) float64 {
	const steps = 5
	if span <= 0 {
		return 1
	}
	power := math.Pow(10, math.Floor(math.Log10(span/steps)))
	for _, factor := range []float64{1, 2, 5} {
		if steps*factor*power >= span {
			return factor * power
		}
	}
	return 10 * power
}

func tenths(value float64) float64 { return math.Round(10*value) / 10 }
