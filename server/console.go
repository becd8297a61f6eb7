package server

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

//go:embed console
var consoleFiles embed.FS

// consolePolicy allows the console's own files and API, and images that came as
// data. Trusted Types without a policy make every way to parse markup throw.
const consolePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// consoleTypes does not ask package mime, whose answers depend on the machine.
var consoleTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

func serveConsole(x *exchange) error {
	name := cmp.Or(x.text(consoleFile), "index.html")
	content, err := consoleFiles.ReadFile("console/" + name)
	if err != nil {
		return noSuchRoute(x)
	}
	x.setContentType(consoleTypes[path.Ext(name)])
	header := x.w.Header()
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	header.Set("Content-Security-Policy", consolePolicy)
	header.Set("Referrer-Policy", "no-referrer")
	x.limitWrite()
	http.ServeContent(x.w, x.r, name, time.Time{}, bytes.NewReader(content))
	return nil
}
