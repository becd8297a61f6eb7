package main

import (
	"bytes"
	"context"
	"strings"

	"github.com/agentruntime/agent-runtime/bench/workload"
)

// floor is what net/http alone costs: two ready-made bodies of the right size go
// out, and the replies are thrown away unread.
func floor(setup workload.Setup) (workload.Subject, error) {
	const toolBytes = 300
	url := setup.URL + map[workload.Wire]string{workload.Chat: "/chat/completions", workload.Responses: "/responses"}[setup.Wire]
	result, _ := workload.Run(context.Background(), workload.Input{})
	return workload.Subject{Open: func(history []string) (workload.Conversation, error) {
		asking := strings.Repeat(" ", workload.Tools*toolBytes) + strings.Join(history, "") + workload.Question
		whole := []byte(asking + strings.Repeat(result, workload.Calls))
		return workload.Conversation{Turn: func(context.Context) (int, error) {
			for _, body := range [][]byte{whole[:len(asking)], whole} {
				response, err := workload.PooledClient.Post(url, "application/json", bytes.NewReader(body))
				if err != nil {
					return 0, err
				}
				_ = response.Body.Close()
			}
			return len(workload.Answer), nil
		}}, nil
	}}, nil
}
