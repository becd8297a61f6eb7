package wire

import "net/http"

// PooledTransport returns a copy of the shared transport.
func PooledTransport() *http.Transport { return pooled.Transport.(*http.Transport).Clone() }
