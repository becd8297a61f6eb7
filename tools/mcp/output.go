package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

func outputOf(result *sdk.CallToolResult, secrets secrets) (tools.Output, error) {
	if result.NeedsInput() {
		return tools.Output{}, tools.Errorf(messages.CodeFailed, "the tool stopped to ask for more input, which this client cannot give")
	}
	var parts partList
	for _, content := range result.Content {
		parts.add(content)
	}
	var output tools.Output
	if result.StructuredContent != nil {
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(result.StructuredContent); err != nil {
			return output, fmt.Errorf("the tool ran, but its structured content cannot be used: %w", err)
		}
		// Servers should repeat it as text. No model would see it otherwise.
		if output.Data = bytes.TrimSpace(encoded.Bytes()); !slices.ContainsFunc(result.Content, hasText) {
			parts.text(string(output.Data))
		}
	}
	output.Parts = parts.finish()
	if result.IsError {
		text := messages.Result{Parts: output.Parts}.Text()
		return tools.Output{}, tools.Errorf(messages.CodeFailed, "%s", cmp.Or(secrets.hide(text), "the tool failed without saying why"))
	}
	return output, nil
}

func hasText(content sdk.Content) bool {
	text, ok := content.(*sdk.TextContent)
	return ok && text.Text != ""
}

// partList joins texts that follow each other, as some servers send one for each row.
type partList struct {
	parts []messages.Part
	texts []string
}

func (p *partList) add(content sdk.Content) {
	switch content := content.(type) {
	case *sdk.TextContent:
		p.text(content.Text)
	case *sdk.ImageContent:
		p.binary(content.MIMEType, content.Data)
	case *sdk.AudioContent:
		p.omit(content.MIMEType, content.Data)
	case *sdk.ResourceLink:
		p.text(strings.TrimSpace(fmt.Sprintf("[resource link %s] %s\n%s", content.URI, cmp.Or(content.Title, content.Name), content.Description)))
	case *sdk.EmbeddedResource:
		if resource := content.Resource; resource != nil {
			p.text("[resource " + resource.URI + "]")
			if len(resource.Blob) > 0 {
				p.binary(resource.MIMEType, resource.Blob)
			} else {
				p.text(resource.Text)
			}
		}
	default:
		p.text("[content of a kind that cannot be shown]")
	}
}

// binary goes by the bytes, as the runtime does, which would fail the whole call for one odd image.
func (p *partList) binary(label string, data []byte) {
	switch mediaType := http.DetectContentType(data); {
	case slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType):
		p.parts = append(p.finish(), messages.ImagePart(mediaType, data))
	case utf8.Valid(data) && !bytes.ContainsRune(data, 0):
		p.text(string(data))
	default:
		p.omit(label, data)
	}
}

func (p *partList) omit(label string, data []byte) {
	p.text(fmt.Sprintf("[%d bytes of %s, which cannot be shown]", len(data), cmp.Or(label, "binary data")))
}

func (p *partList) text(text string) { p.texts = append(p.texts, text) }

func (p *partList) finish() []messages.Part {
	if len(p.texts) > 0 {
		p.parts, p.texts = append(p.parts, messages.TextPart(strings.Join(p.texts, "\n"))), nil
	}
	return p.parts
}
