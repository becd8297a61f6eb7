// Package todo keeps a to-do list in the session's state.
package todo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/tools"
)

// Item is one entry. Its id is its position in the list, counted from 1.
type Item struct {
	Task     string `json:"task"`
	Priority string `json:"priority"`
	Done     bool   `json:"done"`
}

// Key holds the list, oldest first. Completed items stay in it.
var Key = tools.NewKey[[]Item]("todos")

// Tools returns add_todo, list_todos and complete_todo.
func Tools() []tools.Tool {
	// They touch only state, so a run that a crash cut short left no trace.
	opts := []tools.Option{tools.Sequential(), tools.Idempotent()}
	return []tools.Tool{
		tools.New("add_todo", "Add a task to the to-do list.", add, opts...),
		tools.New("list_todos", "List the to-do items with their ids.", list, opts...),
		tools.New("complete_todo", "Mark a to-do item as done. Give its id or its task.", complete, opts...),
	}
}

type addition struct {
	Task     string `json:"task" jsonschema:"minLength=1" jsonschema_description:"What is to be done"`
	Priority string `json:"priority" jsonschema:"enum=low,enum=medium,enum=high,default=medium"`
}

// add does not read the list, so it costs only the new item.
func add(ctx context.Context, in addition) (string, error) {
	if strings.TrimSpace(in.Task) == "" {
		return "", tools.Errorf(messages.CodeInvalidArguments, "task: want some text, got only white space")
	}
	return "Added: " + in.Task, tools.Append(ctx, Key, Item{Task: in.Task, Priority: in.Priority})
}

type listed struct {
	ID int `json:"id"`
	Item
}

func list(ctx context.Context, _ struct{}) ([]listed, error) {
	items, err := Key.Get(ctx)
	numbered := make([]listed, len(items))
	for i, item := range items {
		numbered[i] = listed{ID: i + 1, Item: item}
	}
	return numbered, err
}

type completion struct {
	ID   int    `json:"id,omitempty" jsonschema:"minimum=1" jsonschema_description:"As given by list_todos"`
	Task string `json:"task,omitempty" jsonschema_description:"The item's exact text"`
}

func complete(ctx context.Context, in completion) (string, error) {
	items, err := Key.Get(ctx)
	if err != nil {
		return "", err
	}
	i := in.ID - 1
	if in.ID == 0 {
		i = slices.IndexFunc(items, func(item Item) bool { return item.Task == in.Task && !item.Done })
	}
	if i < 0 || i >= len(items) || in.Task != "" && items[i].Task != in.Task {
		return "", tools.Errorf(messages.CodeInvalidArguments,
			"want the id or the exact task of an open item; list_todos shows all %d", len(items))
	}
	items[i].Done = true
	return fmt.Sprintf("Completed %d: %s", i+1, items[i].Task), Key.Set(ctx, items)
}
