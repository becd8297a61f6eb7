package config

import (
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v4"
)

// No error here repeats a value, since a secret may have been pasted in its place.

// Duration is written with a unit: 500ms, 10s, 2h or 30d.
type Duration time.Duration

// UnmarshalYAML implements [yaml.Unmarshaler].
func (d *Duration) UnmarshalYAML(node *yaml.Node) error {
	text, factor := node.Value, time.Duration(1)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		text, factor = days+"h", 24
	}
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 || parsed > math.MaxInt64/factor {
		return errors.New("want a length of time with its unit, such as 10s, 5m or 30d")
	}
	*d = Duration(parsed * factor)
	return nil
}

// Size is a number of bytes, with or without a unit such as MiB.
type Size int

// UnmarshalYAML implements [yaml.Unmarshaler].
func (s *Size) UnmarshalYAML(node *yaml.Node) error {
	bytes, err := humanize.ParseBytes(node.Value)
	if err != nil || bytes > math.MaxInt || strings.Contains(node.Value, ",") {
		return errors.New("want a size, such as 4096, 128KiB or 1.5GiB")
	}
	*s = Size(bytes)
	return nil
}

// Variable names the environment variable that holds a secret.
type Variable struct {
	Name string
	line int
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// UnmarshalYAML implements [yaml.Unmarshaler].
func (v *Variable) UnmarshalYAML(node *yaml.Node) error {
	if !variableName.MatchString(node.Value) {
		return errors.New("want the name of an environment variable, such as MY_KEY, and not its value")
	}
	*v = Variable{Name: node.Value, line: node.Line}
	return nil
}

// Template is text in which ${NAME} stands for an environment variable. Other
// MCP hosts' ${env:NAME} and ${NAME:-default} work too, and $${ is a plain ${.
type Template struct {
	Text string
	line int
}

var reference = regexp.MustCompile(`\$\$\{|\$\{(?:env:)?([A-Za-z_]\w*)(:-[^{}]*)?\}`)

// UnmarshalYAML implements [yaml.Unmarshaler].
func (t *Template) UnmarshalYAML(node *yaml.Node) error {
	if strings.Contains(reference.ReplaceAllString(node.Value, " "), "${") {
		return errors.New("want ${NAME} or ${NAME:-default} for an environment variable, or $${ for a plain ${")
	}
	*t = Template{Text: node.Value, line: node.Line}
	return nil
}

// Env reads variables and templates from the environment. It notes each
// variable that is missing, for Err to report together.
type Env struct{ missing []error }

// Secret returns the variable's value, or "" if the file names none.
func (e *Env) Secret(v Variable) string {
	value := strings.TrimSpace(os.Getenv(v.Name))
	if v.Name != "" && value == "" {
		e.lacks(v)
	}
	return value
}

// Expand returns the template's text with its variables filled in.
func (e *Env) Expand(t Template) string {
	return reference.ReplaceAllStringFunc(t.Text, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		name, value := parts[1], os.Getenv(parts[1])
		fallback, hasFallback := strings.CutPrefix(parts[2], ":-")
		switch {
		case name == "":
			return "${"
		case value != "":
			return value
		case !hasFallback:
			e.lacks(Variable{Name: name, line: t.line})
		}
		return fallback
	})
}

// ExpandAll is [Env.Expand] for each value of a map.
func (e *Env) ExpandAll(templates map[string]Template) map[string]string {
	values := make(map[string]string, len(templates))
	for key, template := range templates {
		values[key] = e.Expand(template)
	}
	return values
}

// Err names the variables that were asked for and are unset or empty.
func (e *Env) Err() error { return errors.Join(e.missing...) }

func (e *Env) lacks(v Variable) {
	where := ""
	if v.line > 0 {
		where = ", but line " + strconv.Itoa(v.line) + " of the config file needs it"
	}
	e.missing = append(e.missing, fmt.Errorf("the environment variable %s is not set%s", v.Name, where))
}
