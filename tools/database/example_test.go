package database_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/agentruntime/agent-runtime/tools/database"
)

func ExampleOpen() {
	ctx := context.Background()
	pool, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	db, err := database.Open(ctx, database.Config{DB: pool}) // or URL: "sqlite:./shop.db"
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	query := db.Tools()[0] // a host passes them all to runtime.WithTools
	output, err := query.Call(ctx, []byte(`{"sql": "SELECT ? * 2 AS twice", "params": [21]}`))
	fmt.Println(string(output.Data), err)
	// Output: {"columns":["twice"],"rows":[[42]]} <nil>
}
