package main

import (
	"fmt"
	"regexp"

	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
)

const question = "What will the weather be in Oslo over the next month?"

var (
	nearestName = regexp.MustCompile(`nearest names are: ([\w.-]+)`)
	mostDays    = regexp.MustCompile(`days: want at most (\d+)`)
)

// carelessModel guesses the tool's name and ignores its limits. It learns both
// from the errors alone, and gives up on one that it cannot read.
func carelessModel() models.Model {
	return scripted.Func(func(request *models.Request) scripted.Step {
		name, days := "forecast", "30"
		for _, message := range request.Messages {
			if found := nearestName.FindStringSubmatch(message.Text()); found != nil {
				name = found[1]
			}
			if found := mostDays.FindStringSubmatch(message.Text()); found != nil {
				days = found[1]
			}
		}
		switch last := request.Last(); {
		case last.Result == nil, nearestName.MatchString(last.Text()), mostDays.MatchString(last.Text()):
			return scripted.Calls(scripted.Call(name, fmt.Sprintf(`{"city": "Oslo", "days": %s}`, days)))
		case last.Result.Error != nil:
			return scripted.Text("I could not get a forecast.")
		default:
			return scripted.Text("This is as far as I can see: " + last.Text())
		}
	})
}
