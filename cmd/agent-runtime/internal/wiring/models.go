package wiring

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/agentruntime/agent-runtime/cmd/agent-runtime/internal/config"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/anthropic"
	"github.com/agentruntime/agent-runtime/models/openai"
	"github.com/agentruntime/agent-runtime/models/prompted"
)

// DefaultModel is OpenAI's model for an agent that names none.
const DefaultModel = "gpt-6.2-sol"

const geminiURL = "https://generativelanguage.googleapis.com/v1beta/openai"

// Models gives an agent its model.
type Models func(config.Model) (models.Model, error)

// RealModels returns the models that the settings describe. Equal settings give
// the same model, so that agents share its limits. It uses no network.
func RealModels() Models { return modelPool{}.withFallback }

// Only gives every agent the same model, whatever its settings.
func Only(model models.Model) Models {
	return func(config.Model) (models.Model, error) { return model, nil }
}

// Lenient is for a command that is of use without a model. In place of one that
// cannot be had, it calls warn and gives a model that fails with the reason.
func (m Models) Lenient(warn func(error)) Models {
	return func(settings config.Model) (models.Model, error) {
		model, err := m(settings)
		if err != nil {
			warn(err)
			model = models.Func(func(context.Context, *models.Request) (*models.Response, error) { return nil, err })
		}
		return model, nil
	}
}

// noModel never answers, so a turn that reaches it is left for a later resume.
func noModel(ctx context.Context, _ *models.Request) (*models.Response, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// modelPool has the models made so far, by their settings in JSON.
type modelPool map[string]models.Model

func (p modelPool) withFallback(settings config.Model) (models.Model, error) {
	var others []models.Model
	for _, fallback := range settings.Fallback {
		other, err := p.withFallback(fallback)
		if err != nil {
			return nil, fmt.Errorf("fallback: %w", err)
		}
		others = append(others, other)
	}
	settings.Fallback = nil
	first, err := p.shared(settings)
	if err != nil || len(others) == 0 {
		return first, err
	}
	return models.Fallback(first, others...), nil
}

func (p modelPool) shared(settings config.Model) (models.Model, error) {
	key, err := json.Marshal(settings)
	if err != nil {
		return nil, fmt.Errorf("the model's settings do not fit in JSON: %w", err)
	}
	if model, made := p[string(key)]; made {
		return model, nil
	}
	model, err := connect(settings)
	if err != nil {
		return nil, err
	}
	if settings.PromptedTools {
		model = prompted.New(model)
	}
	if settings.Limits != (config.ModelLimits{}) {
		model = models.Limit(model, models.Limits(settings.Limits))
	}
	p[string(key)] = model
	return model, nil
}

func connect(m config.Model) (models.Model, error) {
	if m.Provider == "gemini" && m.BaseURL.Text == "" {
		m.BaseURL.Text, m.APIKey.Name = geminiURL, cmp.Or(m.APIKey.Name, "GEMINI_API_KEY")
	}
	newModel := newOpenAI
	if m.Provider == "anthropic" {
		newModel = newAnthropic
	}
	var env config.Env
	model, err := newModel(m, &env)
	if m.BaseURL.Text != "" && (errors.Is(err, openai.ErrNoKey) || errors.Is(err, anthropic.ErrNoKey)) {
		err = errors.New("this base_url needs a key: name its environment variable in api_key_env")
	}
	return model, cmp.Or(env.Err(), err)
}

func newOpenAI(m config.Model, env *config.Env) (models.Model, error) {
	if m.Thinking || m.ThinkingBudget > 0 || m.PromptCaching != nil {
		return nil, errors.New("thinking, thinking_budget and prompt_caching go with provider: anthropic")
	}
	if m.Provider != "gemini" {
		m.Name = cmp.Or(m.Name, DefaultModel)
	}
	options := optionSet[openai.Option]{
		openai.WithBaseURL, openai.WithAPIKey, openai.WithReasoningEffort, openai.WithToolChoice, openai.WithHeader,
		openai.WithMaxOutputTokens, openai.WithRetries, openai.WithTemperature, openai.WithSilenceLimit, openai.WithExtraBody,
	}.from(m, env)
	model := openai.New(m.Name, append(options, openai.WithAPI(openai.API(m.API)))...)
	return model, model.Err()
}

func newAnthropic(m config.Model, env *config.Env) (models.Model, error) {
	if m.API != "" {
		return nil, errors.New("api goes with provider: openai")
	}
	options := optionSet[anthropic.Option]{
		anthropic.WithBaseURL, anthropic.WithAPIKey, anthropic.WithReasoningEffort, anthropic.WithToolChoice, anthropic.WithHeader,
		anthropic.WithMaxOutputTokens, anthropic.WithRetries, anthropic.WithTemperature, anthropic.WithSilenceLimit, anthropic.WithExtraBody,
	}.from(m, env)
	if m.ThinkingBudget > 0 {
		options = append(options, anthropic.WithThinkingBudget(m.ThinkingBudget))
	} else if m.Thinking {
		options = append(options, anthropic.WithThinking())
	}
	if m.PromptCaching != nil && !*m.PromptCaching {
		options = append(options, anthropic.WithoutPromptCaching())
	}
	model := anthropic.New(m.Name, options...)
	return model, model.Err()
}

// optionSet has one provider's form of the options that every provider takes.
type optionSet[Option any] struct {
	baseURL, apiKey, effort, toolChoice func(string) Option
	header                              func(name, value string) Option
	maxOutput, retries                  func(int) Option
	temperature                         func(float64) Option
	silence                             func(time.Duration) Option
	extraBody                           func(map[string]any) Option
}

func (with optionSet[Option]) from(m config.Model, env *config.Env) []Option {
	options := []Option{with.effort(m.ReasoningEffort), with.toolChoice(m.ToolChoice), with.maxOutput(m.MaxOutputTokens), with.extraBody(m.ExtraBody)}
	if m.BaseURL.Text != "" {
		options = append(options, with.baseURL(env.Expand(m.BaseURL)))
	}
	// A server that the file names gets the key that the file names, or none.
	if m.APIKey.Name != "" || m.BaseURL.Text != "" {
		options = append(options, with.apiKey(env.Secret(m.APIKey)))
	}
	for name, value := range env.ExpandAll(m.Headers) {
		options = append(options, with.header(name, value))
	}
	if m.Retries != nil {
		options = append(options, with.retries(*m.Retries))
	}
	if m.Temperature != nil {
		options = append(options, with.temperature(*m.Temperature))
	}
	if m.SilenceLimit > 0 {
		options = append(options, with.silence(time.Duration(m.SilenceLimit)))
	}
	return options
}
