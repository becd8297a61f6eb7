package toolrun

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentruntime/agent-runtime/internal/schema"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

const (
	maxImageBytes = 20 << 20 // of one result, together
	maxDataBytes  = 16 << 20
	maxParts      = 1024
)

var resultCodes = []messages.Code{
	messages.CodeInvalidArguments, messages.CodeUnknownTool, messages.CodeFailed, messages.CodeUnavailable,
	messages.CodeTimeout, messages.CodePermissionDenied, messages.CodePanic, messages.CodeCancelled,
	messages.CodeConflict, messages.CodeOutcomeUnknown,
}

// Result turns what a tool returned into a result that shares no mutable memory
// with it, and whose text is valid UTF-8, cut after maxBytes. The caller sets
// CallID and Name. An output that cannot be used is a failure too, so the
// result's Error, not err, says whether the call succeeded.
func Result(output tools.Output, err error, maxBytes int) *messages.Result {
	if err == nil {
		var result *messages.Result
		if result, err = success(output, maxBytes); err == nil {
			return result
		}
		err = fmt.Errorf("the tool ran, but its output cannot be used: %w", err)
	}
	return &messages.Result{Error: failure(err, messages.CodeFailed, maxBytes)}
}

func failure(err error, fallback messages.Code, maxBytes int) (described *messages.Error) {
	defer func() {
		if recover() != nil { // usually a nil pointer in a non-nil error
			described = messages.Errorf(fallback, "the tool returned a broken error of type %T", err)
		}
	}()
	described = messages.AsError(err, fallback)
	if !slices.Contains(resultCodes, described.Code) {
		described.Code = fallback
	}
	budget := textBudget{left: maxBytes}
	described.Message = budget.take(described.Message) + budget.note("\n")
	return described
}

func success(output tools.Output, maxBytes int) (*messages.Result, error) {
	parts, err := copyParts(output.Parts, maxBytes)
	if err != nil {
		return nil, err
	}
	result := &messages.Result{Parts: parts}
	switch size := len(output.Data); {
	case size > maxDataBytes:
		note := fmt.Sprintf("[%d bytes of structured data were left out: the limit is %d]", size, maxDataBytes)
		result.Parts = append(result.Parts, messages.TextPart(note))
	case size > 0:
		// Formatting also replaces invalid UTF-8.
		result.Data, err = jsontext.AppendFormat(nil, output.Data, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		if err != nil {
			return nil, fmt.Errorf("want valid JSON as Data, got %q", schema.Excerpt(string(output.Data)))
		}
	}
	return result, nil
}

func copyParts(parts []messages.Part, maxBytes int) ([]messages.Part, error) {
	if len(parts) > maxParts {
		return nil, fmt.Errorf("want at most %d parts, got %d", maxParts, len(parts))
	}
	copied := make([]messages.Part, 0, len(parts))
	budget, imageBytes := textBudget{left: maxBytes}, 0
	for _, part := range parts {
		switch {
		case part.Kind == messages.PartText:
			if text := budget.take(part.Text); text != "" || budget.missing == 0 {
				copied = append(copied, messages.TextPart(text))
			}
		case part.Kind == messages.PartImage && part.Image != nil:
			if imageBytes += len(part.Image.Data); imageBytes > maxImageBytes {
				return nil, fmt.Errorf("want at most %d MiB of images, got %d bytes", maxImageBytes>>20, imageBytes)
			}
			image, err := copyImage(part.Image)
			if err != nil {
				return nil, err
			}
			copied = append(copied, image)
		default:
			return nil, fmt.Errorf("want parts that hold text or an image, got one of kind %q without", schema.Excerpt(string(part.Kind)))
		}
	}
	if note := budget.note(""); note != "" {
		copied = append(copied, messages.TextPart(note))
	}
	return copied, nil
}

// copyImage goes by the bytes, not the label: a provider refuses every later
// request of a conversation that holds an image it cannot read.
func copyImage(image *messages.Image) (messages.Part, error) {
	switch mediaType := http.DetectContentType(image.Data); mediaType {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return messages.ImagePart(mediaType, slices.Clone(image.Data)), nil
	}
	return messages.Part{}, fmt.Errorf("want a PNG, JPEG, GIF or WebP image, got %d bytes of something else, labelled %q",
		len(image.Data), schema.Excerpt(image.MediaType))
}

// textBudget shares one limit among the texts of a result.
type textBudget struct {
	left, shown, missing int
}

func (b *textBudget) take(text string) string {
	kept := text
	if len(text) > b.left {
		end := max(b.left, 0)
		for back := 1; back < utf8.UTFMax && end > 0 && !utf8.RuneStart(text[end]); back++ {
			end--
		}
		kept = strings.Clone(text[:end]) // lets go of the rest
		b.missing += len(text) - end
		b.left = 0
	} else {
		b.left -= len(text)
	}
	b.shown += len(kept)
	return validText(kept)
}

func (b *textBudget) note(separator string) string {
	if b.missing == 0 {
		return ""
	}
	return fmt.Sprintf("%s[cut: the last %d of %d bytes are missing]", separator, b.missing, b.shown+b.missing)
}

func validText(text string) string {
	if utf8.ValidString(text) { // much faster than the scan in ToValidUTF8
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
