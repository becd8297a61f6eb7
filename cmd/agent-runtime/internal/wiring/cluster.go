package wiring

import (
	"errors"
	"fmt"

	"github.com/agentruntime/agent-runtime/cluster"
	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/config"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/postgres"
)

func newNode(file *config.File, store stores.Store) (*cluster.Node, error) {
	shared, ok := store.(*postgres.Store)
	if !ok {
		return nil, errors.New("cluster: the nodes need a store to share; set store to a postgres:// URL")
	}
	var env config.Env
	c := file.Cluster
	settings := cluster.Config{Listen: env.Expand(c.Listen), Advertise: env.Expand(c.Advertise), Secret: env.Secret(c.Secret)}
	err := env.Err()
	if err == nil && c.TLS != nil {
		settings.TLS, err = cluster.LoadTLS(file.Path(c.TLS.Cert), file.Path(c.TLS.Key), file.Path(c.TLS.CA))
	}
	if err != nil {
		return nil, fmt.Errorf("cluster: %w", err)
	}
	return cluster.New(shared, settings)
}
