package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/server"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/memory"
	"github.com/agentruntime/agent-runtime/tools"
)

func TestConsole(t *testing.T) {
	browser := startBrowser(t)
	for name, test := range map[string]func(*testing.T, context.Context){
		"asks for a token":               consoleAsksForAToken,
		"works by keyboard":              consoleWorksByKeyboard,
		"streams, reconnects and stops":  consoleStreamsReconnectsAndStops,
		"shows a sub-agent at work":      consoleShowsASubAgentAtWork,
		"keeps hostile text as text":     consoleKeepsHostileTextAsText,
		"renders Markdown":               consoleRendersMarkdown,
		"tries tools and charts turns":   consoleTriesToolsAndChartsTurns,
		"shows a little of a great deal": consoleShowsALittleOfAGreatDeal,
		"fits both themes and a phone":   consoleFitsBothThemesAndAPhone,
	} {
		t.Run(name, func(t *testing.T) { test(t, browser) })
	}
}

func consoleAsksForAToken(t *testing.T, browser context.Context) {
	p := openTab(t, browser, serve(t, newRuntime(t, echo()), server.WithDemoLabel("A scripted model answers.")))
	p.do(chromedp.Navigate(p.url))
	p.waitFor("#token", "")
	p.press("wrong" + kb.Enter)
	p.waitFor("[role=alert]", "not valid")
	p.press("acme-token" + kb.Enter)
	p.waitFor(".demo", "A scripted model answers.")
	p.click("[aria-label='Sign out']", "")
	p.waitFor("#token", "")

	p.visit("token=globex-token")
	p.waitFor(".tenant", "globex")
	assert.Equal(t, p.url, evaluate[string](p, "location.href"))
}

func consoleWorksByKeyboard(t *testing.T, browser context.Context) {
	c := serve(t, newRuntime(t, scripted.New(
		scripted.Text("earlier"),
		scripted.Calls(scripted.Call("note", `{"text":"tea"}`), scripted.Call("broken", "{}"),
			scripted.Call("pay", `{"account":9007199254740993,"memo":"a\u202eb"}`), scripted.Call("pay", `{"memo":"second"}`)),
		scripted.Text("All **done**."))))
	c.send("older", "hi")
	p := signedIn(t, browser, c, "/sessions")
	p.tabTo("button", "New session")
	p.press(kb.Enter)
	p.waitFor(".empty", "A new session")
	p.press("go" + kb.Enter)

	p.waitFor(".row", "Needs approval")
	p.waitFor(".approval-card", "9007199254740993")
	p.waitFor(".approval-card", `a\u202eb`)
	p.tabTo(".approval-card:first-child .approve", "")
	p.press(kb.Enter)
	p.waitUntil(visible(".approval-card", "") + ".length === 1")
	p.tabTo(".approval-card input", "")
	p.press("too much" + kb.Tab + kb.Enter)
	p.waitFor(".answer strong", "done")
	p.waitFor(".state", `"tea"`)
	assert.Equal(t, []int{2, 2, 4}, []int{p.count(".span.model"), p.count(".span.approval"), p.count(".span.call")})

	for label, details := range map[string][]string{"note": {`"text": "tea"`, "noted tea", "append notes"}, "broken": {"out of order"}, "denied": {"too much"}} {
		p.tabTo(".span > summary", label)
		p.press(kb.Enter)
		for _, text := range details {
			p.waitFor(".span-body pre", text)
		}
	}
	p.tabTo(".row", "chat-")
	p.press(kb.ArrowDown + kb.Enter)
	p.waitFor(".answer", "earlier")
	p.tabTo("[aria-label='Delete this session']", "")
	p.press(kb.Enter)
	p.tabTo("dialog button", "Delete")
	p.press(kb.Enter)
	p.waitUntil(visible(".row", "") + ".length === 1")
	c.do("GET /v1/sessions/older", "").refused(http.StatusNotFound, messages.CodeNotFound)
}

func consoleStreamsReconnectsAndStops(t *testing.T, browser context.Context) {
	gate := make(chan struct{})
	rt := newRuntime(t, halting(gate))
	var current atomic.Pointer[server.Server]
	current.Store(newServer(t, rt))
	c := mount(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { current.Load().ServeHTTP(w, r) }), false)
	p := signedIn(t, browser, c, "/sessions/s")
	p.press("one" + kb.Enter)
	p.waitFor(".answer.draft", "Hello")
	p.waitFor(".row", "Running")

	current.Load().Drain()
	p.waitFor(".chip", "Reconnecting")
	current.Store(newServer(t, rt))
	p.waitUntil("!" + visible(".chip", "Reconnecting") + ".length")
	c.start("s", "two")
	p.waitFor(".question", "two")
	assert.Equal(t, "Hello", evaluate[string](p, `document.querySelector(".answer.draft").textContent`))

	p.click(".stop", "")
	p.waitFor(".outcome", "Stopped")
	close(gate)
	p.waitFor(".answer:not(.draft)", "Hello world")
	p.waitFor(".pane-head", "Idle")
	assert.Equal(t, []int{2, 1, 0}, []int{p.count(".question"), p.count(".answer"), p.count(".stop")})
	assert.Equal(t, 2, p.count(".span.model"), "the request that was stopped keeps its bar")
}

func consoleShowsASubAgentAtWork(t *testing.T, browser context.Context) {
	gate := make(chan struct{})
	clerk := runtime.Agent{Name: "clerk", Model: scripted.New(calls("pay", "{}").When(gate), scripted.Text("The clerk paid."))}
	model := scripted.New(calls("clerk", `{"task":"pay"}`), scripted.Text("Settled."))
	p := signedIn(t, browser, serve(t, newRuntime(t, model, runtime.WithAgents(clerk), runtime.WithTools(runtime.AgentTool(clerk)))), "/sessions/s")
	p.press("go" + kb.Enter)
	p.waitFor(".span.call.live", "clerk")
	close(gate)
	p.click(".approve", "")
	p.waitFor(".answer:not(.draft)", "Settled.")
	assert.Equal(t, []string{"model", "clerk", "model", "pay", "model", "pay", "model"},
		evaluate[[]string](p, visible(".span bdi", "")+".map((e) => e.textContent)"))

	p.click(".span > summary", "clerk")
	p.click(".span-body a", "sub-agent")
	p.waitFor(".answer", "The clerk paid.")
	assert.Zero(t, p.count(".composer"))
}

func consoleKeepsHostileTextAsText(t *testing.T, browser context.Context) {
	const markup = `<img src=/x onerror=alert(1)><script>alert(1)</script>`
	quoted, _ := json.Marshal(markup)
	tool := tools.Raw("quote", markup, json.RawMessage(`{"type":"object","properties":{`+string(quoted)+`:{"type":"string","description":`+string(quoted)+`}}}`),
		func(ctx context.Context, _ json.RawMessage) (any, error) {
			return markup, tools.NewKey[string](markup).Set(ctx, markup)
		})
	rt := newRuntime(t, scripted.New(
		scripted.Calls(scripted.Call("quote", `{"a":`+string(quoted)+`}`), scripted.Call(markup, "{}")),
		scripted.Text(markup+"\n\n![pixel](/pixel.png) [a](javascript:alert(1)) [b](data:text/html,x) [c](/v1) ![d](https://remote.example/d.png)").WithReasoning(markup),
	), runtime.WithTools(tool))
	_, err := rt.Tenant("acme").Session(markup).Send(t.Context(), markup, runtime.AsUser(markup))
	require.NoError(t, err)

	p := signedIn(t, browser, serve(t, rt, server.WithDemoLabel(markup)), "/sessions")
	p.click(".row", markup)
	p.waitFor(".answer", "pixel")
	evaluate[bool](p, `document.querySelectorAll("details").forEach((d) => (d.open = true)), true`)
	for _, place := range []string{".demo", "h1", ".question", ".markdown", ".reasoning", ".span-body pre", ".state h4"} {
		p.waitFor(place, markup)
	}
	const injected = `document.querySelectorAll("main :is(img, script)").length`
	assert.Zero(t, evaluate[int](p, injected))
	assert.Equal(t, []string{"https://remote.example/d.png"}, evaluate[[]string](p, `[...document.querySelectorAll(".answer a")].map((a) => a.href)`))
	p.visit("/tools/quote")
	p.waitFor(".field", markup)
	assert.Zero(t, evaluate[int](p, injected))
}

func consoleRendersMarkdown(t *testing.T, browser context.Context) {
	p := signedIn(t, browser, serve(t, newRuntime(t, echo())), "")
	evaluate[bool](p, `import("./console/markdown.js").then((module) => Boolean(window.markdown = module.markdown))`)
	for source, want := range map[string]string{
		"# Title\r\ntext":                                        "<h3>Title</h3><p>text</p>",
		"**a *b*** `*c*` ~~d~~ \\*e\\*":                          "<p><strong>a <em>b</em></strong> <code>*c*</code> <del>d</del> *e*</p>",
		"snake_case_name and 2 * 3 * 4, 2*3*4":                   "<p>snake_case_name and 2 * 3 * 4, 2*3*4</p>",
		"这是**重点**和*强调*":                                          "<p>这是<strong>重点</strong>和<em>强调</em></p>",
		"1. a\n   - b\n\n2. c\n- d":                              "<ol><li><p>a</p><ul><li><p>b</p></li></ul></li><li><p>c</p></li></ol><ul><li><p>d</p></li></ul>",
		"> a\n> > b\n\n---":                                      "<blockquote><p>a</p><blockquote><p>b</p></blockquote></blockquote><hr>",
		"```go\n<b>\n\n# still open":                             "<pre><code>&lt;b&gt;\n\n# still open</code></pre>",
		"a | b\n--|--:\n1 | x\\|y":                               "<div><table><thead><tr><th>a</th><th>b</th></tr></thead><tbody><tr><td>1</td><td>x|y</td></tr></tbody></table></div>",
		"see https://a.example/b_c, [d](https://a.example/(e)).": "<p>see <a>https://a.example/b_c</a>, <a>d</a>.</p>",
	} {
		assert.Equal(t, want, evaluate[string](p, fmt.Sprintf(`markdown(%q).innerHTML.replace(/ [\w-]+="[^"]*"/g, "")`, source)))
	}
	// Any text renders, with every word in it, however it nests or repeats.
	assert.Empty(t, evaluate[[]string](p, `(() => {
		const marks = ["*", "**", "_", "\x60", "\x60\x60\x60", "[", "](", ")", "\n", "\n\n", "> ", "- ", "1. ", "  ", "|", "# ", "\\", "~~", "\r", "\u2028"];
		let seed = 1;
		const pick = () => marks[(seed = (seed * 48271) % 2147483647) % marks.length];
		const random = Array.from({ length: 1000 }, () => Array.from({ length: 30 }, pick).join(""));
		return [...random, ...marks.map((mark) => mark.repeat(20000 / mark.length))]
			.filter((text) => !markdown(text + "\n\nword").textContent.includes("word"));
	})()`))
}

func consoleTriesToolsAndChartsTurns(t *testing.T, browser context.Context) {
	c := serve(t, newRuntime(t, scripted.New(calls("broken", "{}"), scripted.Text("done"))))
	p := signedIn(t, browser, c, "/tools")
	for name, want := range map[string]string{"note": "noted 42", "pay": "needs a person's approval"} {
		p.click(".row", name)
		p.waitFor("h1", name)
		p.tabTo(".field :is(textarea, input)", "")
		p.press("42")
		p.click("button", "Run")
		p.waitFor(".result", want)
	}
	p.visit("/activity")
	p.waitFor(".tile", "Turns ended")
	c.send("s", "hi")
	for _, series := range []string{"rect.accent", "rect.teal", "rect.amber"} {
		p.waitFor(series, "")
	}
	p.waitFor("td", "failed")
}

func consoleShowsALittleOfAGreatDeal(t *testing.T, browser context.Context) {
	store := memory.New()
	fillWithSessions(t, store, 100_000)
	rt := newRuntime(t, echo(), runtime.WithStore(store))
	for i := range 2500 {
		_, err := rt.Tenant("acme").Session("long").Send(t.Context(), fmt.Sprintf("question %d.", i))
		require.NoError(t, err)
	}
	p := signedIn(t, browser, serve(t, rt), "/sessions")
	began := time.Now()
	p.click(".row", "long")
	p.waitFor(".answer", "re: question 2499.")
	t.Logf("the long session opened in %v", time.Since(began))
	assert.Less(t, evaluate[int](p, `document.querySelectorAll("*").length`), 3000)

	shown := p.count(".question")
	p.click(".earlier", "")
	p.waitUntil(fmt.Sprintf("%s.length > %d", visible(".question", ""), shown))
	questions := evaluate[[]string](p, visible(".question", "")+".map((e) => e.textContent)")
	for i, question := range questions {
		assert.Equal(t, fmt.Sprintf("question %d.", 2500-len(questions)+i), question)
	}
	assert.Equal(t, len(questions), p.count(".answer"))

	p.click("button", "Older")
	p.waitFor(".row", "session-99950")
	assert.Equal(t, 50, p.count(".row"))
	p.tabTo("[type=search]", "")
	p.press("session-7" + kb.Enter)
	p.waitFor(".question", "imported")
	assert.True(t, strings.HasSuffix(evaluate[string](p, "location.hash"), "session-7"))
}

func fillWithSessions(t *testing.T, store stores.Store, count int) {
	require.NoError(t, store.Renew(t.Context(), "filler", time.Hour))
	fact := messages.MessageAdded{Message: new(messages.User("imported"))}
	longAgo := time.Now().Add(-time.Hour).UnixMicro()
	for i := range count {
		lease := stores.Lease{Session: messages.SessionID{Tenant: "acme", ID: fmt.Sprint("session-", i)}, Owner: "filler", Fence: 1}
		_, err := store.Acquire(t.Context(), lease)
		require.NoError(t, err)
		records := []messages.Record{{Seq: 1, At: longAgo + int64(i), Fact: fact}}
		require.NoError(t, store.Append(t.Context(), stores.Batch{Lease: lease, Records: records, Status: messages.StatusIdle}))
	}
	require.NoError(t, store.Retire(t.Context(), "filler"))
}
