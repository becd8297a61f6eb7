// Package config reads the command line's config file. It checks the file's
// shape and its cross-references, and starts nothing. Secrets are looked up only
// when they are used, so a command needs none but its own.
package config

// File is a whole config file. Its zero value means the defaults.
type File struct {
	Agents       []Agent              `yaml:"agents"`
	Tools        Toolbox              `yaml:"tools"`
	MCPServers   map[string]MCPServer `yaml:"mcpServers"`
	MCPStartWait Duration             `yaml:"mcp_start_wait"`
	Tenants      []Tenant             `yaml:"tenants"`
	Store        Template             `yaml:"store"`
	Expiry       Duration             `yaml:"expiry"`
	Limits       Limits               `yaml:"limits"`
	Tracing      *Tracing             `yaml:"tracing"`
	Cluster      *Cluster             `yaml:"cluster"`

	dir string
}

// Agent is one entry of "agents".
type Agent struct {
	Name         string   `yaml:"name"`
	Description  string   `yaml:"description"`
	Instructions string   `yaml:"instructions"`
	Model        Model    `yaml:"model"`
	Tools        []string `yaml:"tools" unset:"all"`
	Approve      []string `yaml:"approve"`
	SubAgents    []string `yaml:"sub_agents"`
	HandOffs     []string `yaml:"hand_offs"`
	MaxSteps     int      `yaml:"max_steps"`
	Window       int      `yaml:"window"`
	Budget       Budget   `yaml:"budget"`
}

// Budget limits what an agent's turn or session may spend.
type Budget struct {
	TurnTokens    int64    `yaml:"turn_tokens"`
	SessionTokens int64    `yaml:"session_tokens"`
	TurnCalls     int      `yaml:"turn_calls"`
	TurnTime      Duration `yaml:"turn_time"`
}

// Model is an agent's model. In the file, a name alone can stand for it.
type Model struct {
	Name            string              `yaml:"name" shorthand:"true"`
	Provider        string              `yaml:"provider" oneof:"openai anthropic gemini"`
	BaseURL         Template            `yaml:"base_url"`
	APIKey          Variable            `yaml:"api_key_env"`
	API             string              `yaml:"api" oneof:"chat responses"`
	Temperature     *float64            `yaml:"temperature"`
	MaxOutputTokens int                 `yaml:"max_output_tokens"`
	ReasoningEffort string              `yaml:"reasoning_effort"`
	ToolChoice      string              `yaml:"tool_choice"`
	Headers         map[string]Template `yaml:"headers"`
	ExtraBody       map[string]any      `yaml:"extra_body"`
	Retries         *int                `yaml:"retries"`
	SilenceLimit    Duration            `yaml:"silence_limit"`
	Thinking        bool                `yaml:"thinking"`
	ThinkingBudget  int                 `yaml:"thinking_budget"`
	PromptCaching   *bool               `yaml:"prompt_caching"`
	PromptedTools   bool                `yaml:"prompted_tools"`
	Limits          ModelLimits         `yaml:"limits"`
	Fallback        []Model             `yaml:"fallback"`
}

// ModelLimits bounds the requests to one model.
type ModelLimits struct {
	Concurrent int `yaml:"concurrent"`
	PerMinute  int `yaml:"per_minute"`
	Burst      int `yaml:"burst"`
	Queue      int `yaml:"queue"`
}

// Toolbox has the tools that are off unless the file names them.
type Toolbox struct {
	ReadFile      *ReadFile      `yaml:"read_file"`
	RunCode       *RunCode       `yaml:"run_code"`
	WebSearch     *WebSearch     `yaml:"web_search"`
	QueryDatabase *QueryDatabase `yaml:"query_database"`
}

// Handling says how the calls of a tool, or of an MCP server's tools, are run.
type Handling struct {
	Timeout       Duration `yaml:"timeout"`
	MaxConcurrent int      `yaml:"max_concurrent"`
	Attempts      int      `yaml:"attempts"`
	RateLimit     float64  `yaml:"rate_limit"`
}

// ReadFile switches on read_file and list_files.
type ReadFile struct {
	Root        string `yaml:"root" required:"true"`
	AllowHidden bool   `yaml:"allow_hidden"`
	Handling    `yaml:",inline"`
}

// RunCode switches on run_code.
type RunCode struct {
	Interpreter  string `yaml:"interpreter"`
	MaxMemory    Size   `yaml:"max_memory"`
	MaxProcesses int    `yaml:"max_processes"`
	MaxScratch   Size   `yaml:"max_scratch"`
	MaxOutput    Size   `yaml:"max_output"`
	Handling     `yaml:",inline"`
}

// WebSearch switches on web_search.
type WebSearch struct {
	Provider string   `yaml:"provider" required:"true" oneof:"searxng brave tavily"`
	URL      Template `yaml:"url"`
	APIKey   Variable `yaml:"api_key_env"`
	Handling `yaml:",inline"`
}

// QueryDatabase switches on query_database and describe_database.
type QueryDatabase struct {
	URL              Template `yaml:"url" required:"true"`
	MaxRows          int      `yaml:"max_rows"`
	TrustedFunctions []string `yaml:"trusted_functions"`
	Handling         `yaml:",inline"`
}

// MCPServer is one entry of "mcpServers", spelt as other MCP hosts spell it.
type MCPServer struct {
	Type       string              `yaml:"type" oneof:"stdio http streamable-http streamableHttp streamable_http"`
	Command    Template            `yaml:"command"`
	Args       []Template          `yaml:"args"`
	Env        map[string]Template `yaml:"env"`
	Cwd        Template            `yaml:"cwd"`
	URL        Template            `yaml:"url"`
	Headers    map[string]Template `yaml:"headers"`
	Disabled   bool                `yaml:"disabled"`
	Idempotent []string            `yaml:"idempotent"`
	Handling   `yaml:",inline"`
}

// Tenant is one entry of "tenants".
type Tenant struct {
	Name   string       `yaml:"name" required:"true"`
	Token  Variable     `yaml:"token_env" required:"true"`
	Budget TenantBudget `yaml:"budget"`
	// MCPHeaders has the tenant's own headers, by server.
	MCPHeaders map[string]map[string]Template `yaml:"mcp_headers"`
}

// TenantBudget limits a tenant's tokens.
type TenantBudget struct {
	Tokens int64  `yaml:"tokens" required:"true"`
	Per    string `yaml:"per" oneof:"day month"`
}

// Limits has the runtime's limits. Zero means the default.
type Limits struct {
	MessageBytes     Size     `yaml:"message_bytes"`
	ImageBytes       Size     `yaml:"image_bytes"`
	ArgumentBytes    Size     `yaml:"argument_bytes"`
	ArgumentDepth    int      `yaml:"argument_depth"`
	ResultBytes      Size     `yaml:"result_bytes"`
	CallsPerReply    int      `yaml:"calls_per_reply"`
	ToolTimeout      Duration `yaml:"tool_timeout"`
	QueuedMessages   int      `yaml:"queued_messages"`
	StateBytes       Size     `yaml:"state_bytes"`
	AgentDepth       int      `yaml:"agent_depth"`
	Recoveries       int      `yaml:"recoveries"`
	ResidentSessions int      `yaml:"resident_sessions"`
	WaitingCommands  int      `yaml:"waiting_commands"`
	IdleTime         Duration `yaml:"idle_time"`
	LeaseTime        Duration `yaml:"lease_time"`
	StoreTimeout     Duration `yaml:"store_timeout"`
}

// Tracing sends spans to an OpenTelemetry collector, as OTLP over HTTP.
type Tracing struct {
	Endpoint    Template            `yaml:"endpoint" required:"true"`
	Headers     map[string]Template `yaml:"headers"`
	ServiceName string              `yaml:"service_name"`
	Content     bool                `yaml:"content"`
}

// Cluster makes "serve" one node of many.
type Cluster struct {
	Listen    Template    `yaml:"listen" required:"true"`
	Advertise Template    `yaml:"advertise"`
	Secret    Variable    `yaml:"secret_env"`
	TLS       *ClusterTLS `yaml:"tls"`
}

// ClusterTLS names a node's PEM files.
type ClusterTLS struct {
	Cert string `yaml:"cert" required:"true"`
	Key  string `yaml:"key" required:"true"`
	CA   string `yaml:"ca" required:"true"`
}
