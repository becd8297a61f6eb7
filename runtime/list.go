package runtime

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/agentruntime/agent-runtime/internal/journal"
	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
)

// Query selects a page of sessions.
type Query struct {
	// Status, if set, is idle, running or awaiting_approval.
	Status messages.Status
	// After is the Next of the page before.
	After string
	// Limit is at most 1,000. The default is 100.
	Limit int
}

// Page is some sessions, most recently active first.
type Page struct {
	Sessions []Listing `json:"sessions"`
	// Next is empty on the last page.
	Next string `json:"next,omitempty"`
}

// Listing is one entry of a [Page].
type Listing struct {
	ID      string          `json:"id"`
	Status  messages.Status `json:"status"`
	Updated time.Time       `json:"updated"`
}

// Sessions lists the tenant's stored sessions, without those of sub-agents. A
// session that becomes active between two pages moves to the first.
func (t Tenant) Sessions(ctx context.Context, query Query) (Page, error) {
	const defaultLimit, maxLimit = 100, 1000
	tenant, err := t.resolve(ctx)
	if err != nil {
		return Page{}, err
	}
	limit := cmp.Or(query.Limit, defaultLimit)
	if limit < 0 || limit > maxLimit {
		return Page{}, invalid("the page size is %d; want 1 to %d", limit, maxLimit)
	}
	switch query.Status {
	case "", messages.StatusIdle, messages.StatusRunning, messages.StatusAwaitingApproval:
	default:
		return Page{}, invalid("the status is %q; want idle, running or awaiting_approval", query.Status)
	}
	after, err := parsePageToken(tenant, query.After)
	if err != nil {
		return Page{}, err
	}
	infos, err := t.sys.Store.List(ctx, stores.Query{Tenant: tenant, Status: query.Status, After: after, Limit: limit + 1})
	page := Page{Sessions: make([]Listing, 0, len(infos))}
	if len(infos) > limit {
		infos, page.Next = infos[:limit], pageToken(infos[limit-1])
	}
	for _, info := range infos {
		page.Sessions = append(page.Sessions, Listing{ID: info.Session.ID, Status: info.Status, Updated: info.Updated.UTC()})
	}
	return page, journal.StoreError(err)
}

func pageToken(last stores.Info) string {
	return base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "%d %s", last.Updated.UnixMicro(), last.Session.ID))
}

func parsePageToken(tenant, token string) (*stores.Info, error) {
	if token == "" {
		return nil, nil
	}
	decoded, decodeErr := base64.RawURLEncoding.DecodeString(token)
	updated, id, _ := strings.Cut(string(decoded), " ")
	micros, parseErr := strconv.ParseInt(updated, 10, 64)
	if cmp.Or(decodeErr, parseErr, checkName("id", id)) != nil {
		return nil, invalid("the page token is not one that a page gave as Next")
	}
	return &stores.Info{Session: messages.SessionID{Tenant: tenant, ID: id}, Updated: time.UnixMicro(micros)}, nil
}
