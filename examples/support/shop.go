package main

import (
	"fmt"
	"sync"
)

// shop stands in for one tenant's own systems. Its data is made up, and starts
// afresh with the process.
type shop struct {
	policy      string
	dailyTokens int64
	// codes has, by customer, the one-time code that was sent to their phone.
	codes  map[string]string
	orders map[string]order

	mu      sync.Mutex
	refunds map[string]string // by order, the key of the call that refunded it
}

type order struct {
	Customer string `json:"-"`
	Item     string `json:"item"`
	Cents    int    `json:"cents"`
}

// shops has a shop for each tenant.
type shops map[string]*shop

func demoShops() shops {
	return shops{
		"acme": {
			policy: "Acme takes goods back for 30 days.", dailyTokens: 5_000_000,
			codes:   map[string]string{"alice": "246810", "bob": "135790"},
			orders:  map[string]order{"1017": {"alice", "kettle", 3900}, "1018": {"bob", "toaster", 2500}},
			refunds: map[string]string{},
		},
		"globex": {
			policy: "Globex takes goods back for 14 days.", dailyTokens: 500_000,
			codes:   map[string]string{"alice": "112233"},
			orders:  map[string]order{"2001": {"alice", "lamp", 5400}},
			refunds: map[string]string{},
		},
	}
}

// order gives the same error for another customer's order as for a missing one.
func (s *shop) order(customer, number string) (order, error) {
	found, ok := s.orders[number]
	if !ok || found.Customer != customer {
		return order{}, fmt.Errorf("this customer has no order %q", number)
	}
	return found, nil
}

// refund pays an order back. As at a payment provider, a repeat with the same
// key succeeds and pays nothing.
func (s *shop) refund(number, key string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier, paid := s.refunds[number]; paid && earlier != key {
		return fmt.Errorf("order %s was refunded before", number)
	}
	s.refunds[number] = key
	return nil
}
