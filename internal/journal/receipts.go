package journal

import (
	"hash/crc32"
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

// Repeated returns the turn of the earlier message with the same idempotency
// key, or 0. If that message was a different one, it is an error: to answer with
// the old reply would drop the new message.
func (s *Session) Repeated(message *messages.Message, options *messages.Options) (turn int64, err error) {
	if options.Key == "" {
		return 0, nil
	}
	receipt, found := s.recall(messageKey(options.Key))
	if found && receipt.Sum != checksum(message, options) {
		return 0, messages.Errorf(messages.CodeInvalidRequest,
			"the idempotency key %q was used for another message, or by another user; want a new key for each message", options.Key)
	}
	return receipt.Turn, nil
}

// checksum is part of the stored format.
func checksum(message *messages.Message, options *messages.Options) uint32 {
	sum := crc32.ChecksumIEEE([]byte(options.User + "\x00" + message.Text()))
	for _, image := range message.Images() {
		sum = crc32.Update(sum, crc32.IEEETable, image.Data)
	}
	return sum
}

// Served reports whether a request id was acted on, and the turn that it made.
func (s *Session) Served(requestID string) (turn int64, found bool) {
	if requestID == "" {
		return 0, false
	}
	receipt, found := s.recall(requestKey(requestID))
	return receipt.Turn, found
}

// Answered reports whether a call has already had this answer, and in which turn.
func (s *Session) Answered(callID string, approved bool) (turn int64, found bool) {
	receipt, found := s.recall(answerKey(callID, approved))
	return receipt.Turn, found
}

func (s *Session) remember(receipt messages.Receipt) {
	if len(s.Receipts) >= maxReceipts {
		s.Receipts = s.Receipts[1:]
	}
	s.Receipts = append(s.Receipts, receipt)
}

func (s *Session) recall(key string) (messages.Receipt, bool) {
	for _, receipt := range slices.Backward(s.Receipts) {
		if receipt.Key == key {
			return receipt, true
		}
	}
	return messages.Receipt{}, false
}
