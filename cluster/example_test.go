package cluster_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/agentruntime/agent-runtime/cluster"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/stores/postgres"
)

// Every node runs this program, with an address of its own.
func Example() {
	ctx := context.Background()
	store, err := postgres.Open(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	node, err := cluster.New(store, cluster.Config{Listen: "127.0.0.1:7401", Secret: os.Getenv("CLUSTER_SECRET")})
	if err != nil {
		log.Fatal(err)
	}
	rt, err := runtime.New(runtime.Agent{Model: scripted.New(scripted.Text("Hello"))}, runtime.WithLink(node))
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close(ctx)

	reply, err := rt.Session("customer-42").Send(ctx, "Hi") // runs on whichever node holds the session
	fmt.Println(reply.Text, err)
}
