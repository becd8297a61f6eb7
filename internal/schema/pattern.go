package schema

import (
	"fmt"
	"regexp"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// maxMatching limits a match that backtracks. Once a document's matches have
// taken this long together, no other is begun.
const maxMatching = time.Second

// compilePattern uses Go's linear-time engine for all that it can express.
// Lookaround and backreferences, which schemas from JavaScript have, need the other.
func (g *guard) compilePattern(pattern string) (jsonschema.Regexp, error) {
	if linear, err := regexp.Compile(pattern); err == nil {
		return linear, nil
	}
	compiled, err := regexp2.Compile(pattern, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil { // the Unicode syntax refuses needless escapes, such as \_
		if compiled, err = regexp2.Compile(pattern, regexp2.ECMAScript); err != nil {
			return nil, err
		}
	}
	compiled.MatchTimeout = maxMatching
	g.backtracks.Store(true)
	return backtracking{compiled, g}, nil
}

type backtracking struct {
	*regexp2.Regexp
	guard *guard
}

// MatchString implements [jsonschema.Regexp].
func (b backtracking) MatchString(text string) bool {
	if b.guard.gaveUp != nil {
		return false
	}
	began := time.Now()
	matched, err := b.Regexp.MatchString(text)
	if b.guard.matching += time.Since(began); err != nil || b.guard.matching > maxMatching {
		b.guard.gaveUp = fmt.Errorf("want shorter or simpler text: matching %s against the pattern %s takes too long", show(text), Excerpt(b.String()))
	}
	return matched
}
