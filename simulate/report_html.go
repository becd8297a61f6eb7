package simulate

import (
	_ "embed"
	"html/template"
	"io"

	"github.com/dustin/go-humanize"
)

//go:embed report.html
var pageSource string

// page is what the template shows.
type page struct {
	*Report
	Setting, Verdict string
	Tiles, Figures   []row
	Charts           []chart
	Groups           []group
	Results          []namedCount
}

// WriteHTML writes the report as one page with charts. It has no script and loads nothing.
func (r *Report) WriteHTML(w io.Writer) error {
	layout, err := template.New("report").Funcs(template.FuncMap{"comma": humanize.Comma}).Parse(pageSource)
	if err != nil {
		return err
	}
	return layout.Execute(w, page{
		Report: r, Setting: r.Settings.describe(), Verdict: r.verdict(),
		Tiles: []row{
			{"turns a second", number(r.TurnsPerSecond)},
			{"turns at once", humanize.Comma(r.PeakConcurrentTurns)},
			{"p99 latency", millis(r.Latency.P99)},
			{"of latency in the runtime", percent(r.RuntimeShare)},
			{"of CPU per turn", millis(r.CPUMicrosPerTurn / 1000)},
			{"per session", size(r.BytesPerSession)},
		},
		Figures: r.figures(), Charts: r.charts(), Groups: r.groups(), Results: ranked(r.Checks),
	})
}
