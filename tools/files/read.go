package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

const (
	defaultLimit = 64 << 10
	// minLimit holds two characters in any encoding, so that every page advances.
	minLimit = 8
)

// Pages are addressed in bytes, not lines: any page then costs one seek, and no
// line is too long to be read in full.
type readArguments struct {
	Path     string `json:"path" jsonschema_description:"Path relative to the root folder"`
	Encoding string `json:"encoding,omitempty" jsonschema_description:"For example gbk, shift_jis or windows-1252. Default: UTF-8, or what a byte order mark says"`
	Offset   int64  `json:"offset,omitempty" jsonschema:"minimum=0" jsonschema_description:"Byte (not line) to start at. Default 0"`
	Limit    int64  `json:"limit,omitempty" jsonschema:"minimum=0" jsonschema_description:"Most bytes (not lines) to read. Default 65536"`
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func (f *Folder) read(_ context.Context, in readArguments) (string, error) {
	file, info, err := f.open(in.Path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	size := info.Size()
	if info.IsDir() {
		return "", fmt.Errorf("%q is a folder; list_files shows what is in it", in.Path)
	}
	if in.Offset < 0 || in.Offset > size {
		return "", tools.Errorf(messages.CodeInvalidArguments, "offset: want 0 to %d, the size of %q, got %d", size, in.Path, in.Offset)
	}

	text, err := newTextFile(file, size, in.Encoding)
	if err != nil {
		return "", pathError(in.Path, err)
	}
	page, err := text.page(in.Offset, min(max(cmp.Or(in.Limit, defaultLimit), minLimit), maxOutput))
	if err != nil {
		return "", pathError(in.Path, err)
	}
	content := page.text
	if strings.Contains(content, "\r") {
		content = lineEnds.Replace(content)
	}
	if page.end < size {
		content += fmt.Sprintf("\n[Bytes %d to %d of %d. Continue with offset=%d.]", page.start, page.end, size, page.end)
	}
	return content, nil
}

// readRange returns the bytes from start up to end, all of which should exist.
func readRange(file io.ReaderAt, start, end int64) ([]byte, error) {
	raw := make([]byte, end-start)
	n, err := file.ReadAt(raw, start)
	switch {
	case n == len(raw):
		return raw, nil
	case errors.Is(err, io.EOF):
		return nil, errors.New("the file shrank while it was being read; try again")
	}
	return nil, err
}
