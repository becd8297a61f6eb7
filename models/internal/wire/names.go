package wire

import (
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/agentruntime/agent-runtime/models"
)

const maxNameLength = 64

// Name returns a tool's name as every server accepts it: up to 64 letters,
// digits, "_" and "-", starting with a letter or "_". A name that has to change
// gets a checksum, so it depends on no other tool and never changes again.
func Name(name string) string {
	legal := strings.Map(func(r rune) rune {
		if isLetter(r) || r >= '0' && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
	if legal == "" || !isLetter(rune(legal[0])) {
		legal = "_" + legal
	}
	if legal == name && len(name) <= maxNameLength {
		return name
	}
	suffix := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(name)))
	return legal[:min(len(legal), maxNameLength-len(suffix))] + suffix
}

func isLetter(r rune) bool { return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r == '_' }

// originalName undoes [Name] for a tool that is on offer or was called earlier.
func originalName(request *models.Request, name string) string {
	const suffix = len("_01234567")
	if len(name) <= suffix || name[len(name)-suffix] != '_' {
		return name
	}
	for _, tool := range request.Tools {
		if Name(tool.Name) == name {
			return tool.Name
		}
	}
	for _, message := range request.Messages {
		for i := range message.Calls {
			if called := message.Calls[i].Name; Name(called) == name {
				return called
			}
		}
	}
	return name
}
