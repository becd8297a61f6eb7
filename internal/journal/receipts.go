package journal

import (
	"slices"

	"github.com/agentruntime/agent-runtime/messages"
)

// maxReceipts bounds how far back a repeated key is recognised.
const maxReceipts = 1024

func messageKey(key string) string { return "message:" + key }

func requestKey(id string) string { return "request:" + id }

func answerKey(callID string, approved bool) string {
	if approved {
		return "approved:" + callID
	}
	return "denied:" + callID
}

// TurnOfKey returns the turn of the message that carried an idempotency key.
func (s *Session) TurnOfKey(key string) (turn int64, found bool) {
	if key == "" {
		return 0, false
	}
	return s.recall(messageKey(key))
}

// Served reports whether a request id was acted on, and the turn that it made.
func (s *Session) Served(requestID string) (turn int64, found bool) {
	if requestID == "" {
		return 0, false
	}
	return s.recall(requestKey(requestID))
}

// Answered reports whether a call has already had this answer, and in which turn.
func (s *Session) Answered(callID string, approved bool) (turn int64, found bool) {
	return s.recall(answerKey(callID, approved))
}

func (s *Session) remember(key string, turn int64) {
	if len(s.Receipts) >= maxReceipts {
		s.Receipts = s.Receipts[1:]
	}
	s.Receipts = append(s.Receipts, messages.Receipt{Key: key, Turn: turn})
}

func (s *Session) recall(key string) (turn int64, found bool) {
	for _, receipt := range slices.Backward(s.Receipts) {
		if receipt.Key == key {
			return receipt.Turn, true
		}
	}
	return 0, false
}
