package mcp

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
)

const (
	maxNameLength   = 64 // the least that model providers allow
	maxPrefixLength = 32
)

var (
	// A prefix holds no "__" and does not end in "_", so a name splits in only one way.
	legalPrefix = regexp.MustCompile(`^[A-Za-z](_?[A-Za-z0-9-])*$`)
	legalTool   = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	punctuation = regexp.MustCompile(`[^A-Za-z0-9]+`)
)

// ToolName returns the name under which a server's tool is registered, such as
// "files__read_file". It depends on nothing but its arguments, and has at most 64
// letters, digits, '_' or '-'. A part that is too long or has other characters
// is shortened, and gets a hash to keep it distinct.
func ToolName(server, tool string) string {
	name := prefix(server) + "__"
	if room := maxNameLength - len(name); len(tool) > room || !legalTool.MatchString(tool) {
		tool = abbreviate(tool, room)
	}
	return name + tool
}

func prefix(server string) string {
	if len(server) <= maxPrefixLength && legalPrefix.MatchString(server) {
		return server
	}
	if short := abbreviate(server, maxPrefixLength); legalPrefix.MatchString(short) {
		return short
	}
	return "mcp" + abbreviate(server, maxPrefixLength-len("mcp"))
}

func abbreviate(name string, room int) string {
	sum := sha256.Sum256([]byte(name))
	hash := "-" + hex.EncodeToString(sum[:4])
	readable := punctuation.ReplaceAllString(name, "_")
	return readable[:min(len(readable), room-len(hash))] + hash
}
