package server

import (
	"crypto/sha256"
	"errors"
	"net/http"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
)

// Authenticator returns the tenant that a request acts as, which may be the
// default tenant "". An error refuses the request with 401, and its text is
// shown to the client. It is called from many goroutines at once.
type Authenticator func(*http.Request) (tenant string, err error)

// BearerTokens accepts "Authorization: Bearer TOKEN" for each key of
// tenantByToken. An empty token never matches. Only digests are kept and
// compared, so the time taken tells nothing about a token.
func BearerTokens(tenantByToken map[string]string) Authenticator {
	tenants := make(map[[sha256.Size]byte]string, len(tenantByToken))
	for token, tenant := range tenantByToken {
		tenants[sha256.Sum256([]byte(strings.TrimSpace(token)))] = tenant
	}
	return func(r *http.Request) (string, error) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if token = strings.TrimSpace(token); token == "" || !strings.EqualFold(scheme, "Bearer") {
			return "", errors.New(`the request has no token; want the header "Authorization: Bearer TOKEN"`)
		}
		tenant, known := tenants[sha256.Sum256([]byte(token))]
		if !known {
			return "", errors.New("the token is not valid")
		}
		return tenant, nil
	}
}

// admit settles the request's tenant. No CORS header is ever sent, which keeps
// other origins from reading. The check keeps them from writing, which matters
// to a host that authenticates by cookie.
func (x *exchange) admit() (err error) {
	if x.server.origins.Check(x.r) != nil {
		return messages.Errorf(messages.CodePermissionDenied, "requests from pages of another origin are refused")
	}
	if x.tenantName, err = x.server.authenticate(x.r); err != nil {
		x.w.Header().Set("WWW-Authenticate", "Bearer")
		return messages.Errorf(codeUnauthenticated, "%v", err)
	}
	return nil
}
