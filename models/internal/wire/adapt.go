package wire

import (
	"net/http"
	"regexp"
	"slices"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
)

// Quirks is a set of departures from a protocol's usual requests. Each protocol
// defines its own bits.
type Quirks uint8

// Has reports whether quirk is in the set.
func (q Quirks) Has(quirk Quirks) bool { return q&quirk != 0 }

// Lesson says that a server whose refusal matches wants the quirk. Learning from
// refusals works behind gateways, where a host name says nothing.
type Lesson struct {
	Refusal *regexp.Regexp
	Quirk   Quirks
}

var (
	blamesEcho  = regexp.MustCompile(`(?i)signature|encrypted.content|thinking.? block|'reasoning'|item (found )?with id`)
	blamesImage = regexp.MustCompile(`(?i)image|multi-?modal|\bvision`)
)

// adapt changes what was refused, and reports whether to ask again. Each change
// can be made only once, which bounds the attempts.
func (c *Client) adapt(request *models.Request, used *Dialect, failure *models.Error) bool {
	refused := failure.Status == http.StatusBadRequest || failure.Status == http.StatusNotFound ||
		failure.Status == http.StatusUnprocessableEntity
	if !refused || failure.Overflow || failure.Retryable {
		return false
	}
	for _, lesson := range c.protocol.Lessons() {
		if !used.Quirks.Has(lesson.Quirk) && lesson.Refusal.MatchString(failure.Message) {
			return c.learn(lesson.Quirk)
		}
	}
	// Signed reasoning goes stale when keys rotate or the messages before it change.
	return blamesEcho.MatchString(failure.Message) && request.Cache.Revise(withoutEcho) ||
		blamesImage.MatchString(failure.Message) && request.Cache.Revise(withoutImages)
}

func withoutEcho(history []*messages.Message, i int) *messages.Message {
	if history[i].Echo == nil {
		return nil
	}
	bare := *history[i]
	bare.Echo = nil
	return &bare
}

// withoutImages spares a user's newest message: its sender should see the refusal.
func withoutImages(history []*messages.Message, i int) *messages.Message {
	bare := *history[i]
	if len(bare.Images()) == 0 || i == len(history)-1 && bare.Role == messages.RoleUser {
		return nil
	}
	parts := &bare.Parts
	if bare.Result != nil {
		bare.Result = new(*bare.Result)
		parts = &bare.Result.Parts
	}
	*parts = slices.Clone(*parts)
	for i, part := range *parts {
		if part.Image != nil {
			(*parts)[i] = messages.TextPart(imageLeftOut)
		}
	}
	return &bare
}
