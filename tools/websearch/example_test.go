package websearch_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/agentruntime/agent-runtime/tools/websearch"
)

func ExampleNew() {
	standIn := httptest.NewServer(reply(`{"results": [{"title": "Go", "url": "https://go.dev", "content": "A language"}]}`))
	defer standIn.Close()

	search, err := websearch.New(websearch.Config{Provider: websearch.SearXNG, URL: standIn.URL})
	if err != nil {
		log.Fatal(err)
	}
	output, err := search.Call(context.Background(), []byte(`{"query": "golang"}`))
	fmt.Println(string(output.Data), err)
	// Output: {"results":[{"title":"Go","url":"https://go.dev","snippet":"A language"}]} <nil>
}
