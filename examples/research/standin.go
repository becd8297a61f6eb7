package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"

	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
)

const standInQuestion = "How many people per square kilometre live in Exampleton?"

// standInSearch answers every query as SearXNG would, with the same made-up pages.
func standInSearch() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"results": [
			{"title": "Census", "url": "https://example.com/census", "content": "Exampleton has 184250 inhabitants."},
			{"title": "Atlas", "url": "https://example.com/atlas", "content": "Exampleton covers 62.5 square kilometres."}]}`)
	}))
}

var figures = regexp.MustCompile(`(\d+) inhabitants.* ([\d.]+) square kilometres`)

// scriptedResearcher takes the steps that a model would, each from the last result.
func scriptedResearcher() models.Model {
	return scripted.Func(func(request *models.Request) scripted.Step {
		last := request.Last()
		switch found := figures.FindStringSubmatch(last.Text()); {
		case last.Result == nil:
			return scripted.Calls(scripted.Call("web_search", `{"query": "Exampleton population and area"}`))
		case found != nil:
			return scripted.Calls(scripted.Call("calculator", fmt.Sprintf(`{"expression": "%s / %s"}`, found[1], found[2])))
		case last.Result.Name == "calculator" && last.Result.Error == nil:
			return scripted.Text(fmt.Sprintf("Exampleton has %s people per square kilometre.", last.Text()))
		}
		return scripted.Fail(fmt.Errorf("the script did not expect: %s", last.Text()))
	})
}
