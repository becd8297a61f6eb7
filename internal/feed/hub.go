// Package feed carries a session's events to its readers.
//
// Publishing never waits. A reader's queue is bounded: past one mark, deltas
// merge, and past another the queue is dropped and the reader catches up from
// the store. So a reader gets every stored event once and in order, however
// slow it is, and slows nobody else.
package feed

import (
	"sync"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
)

// Hub finds the topic of each session that is busy or being read.
type Hub struct {
	store stores.Store

	mu     sync.Mutex
	topics map[messages.SessionID]*Topic
	spare  sync.Pool // of *Reader, for their queues
}

// NewHub returns a hub whose readers catch up from store.
func NewHub(store stores.Store) *Hub {
	return &Hub{store: store, topics: map[messages.SessionID]*Topic{}}
}

// Open returns the session's topic for publishing. Close it afterwards.
func (h *Hub) Open(id messages.SessionID) *Topic { return h.hold(id, 1) }

// Close gives up a topic that Open returned.
func (h *Hub) Close(topic *Topic) { h.drop(topic, 1) }

// Unfed returns the sessions that have readers and no publisher here. Only the
// store can tell whether another process has added to them.
func (h *Hub) Unfed() []messages.SessionID {
	h.mu.Lock()
	defer h.mu.Unlock()
	var ids []messages.SessionID
	for id, topic := range h.topics {
		if topic.publishers == 0 {
			ids = append(ids, id)
		}
	}
	return ids
}

// Announce tells a session's readers the last Seq in the store.
func (h *Hub) Announce(id messages.SessionID, head int64) {
	h.mu.Lock()
	topic := h.topics[id]
	h.mu.Unlock()
	if topic != nil {
		topic.announce(head)
	}
}

func (h *Hub) hold(id messages.SessionID, publishers int32) *Topic {
	h.mu.Lock()
	defer h.mu.Unlock()
	topic := h.topics[id]
	if topic == nil {
		topic = &Topic{id: id}
		h.topics[id] = topic
	}
	topic.holders++
	topic.publishers += publishers
	return topic
}

func (h *Hub) drop(topic *Topic, publishers int32) {
	h.mu.Lock()
	defer h.mu.Unlock()
	topic.publishers -= publishers
	if topic.holders--; topic.holders == 0 {
		delete(h.topics, topic.id)
	}
}
