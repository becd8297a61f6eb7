package server_test

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/internal/testenv"
)

// startBrowser returns a context of headless Chromium, in which openTab opens tabs.
func startBrowser(t *testing.T) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.NeedProgram(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopAllocator)
	browser, stop := chromedp.NewContext(allocator)
	t.Cleanup(stop)
	require.NoError(t, chromedp.Do(browser))
	return browser
}

// tab fails its test on any exception, breach of the page's policy, or request beyond the server.
type tab struct {
	t   *testing.T
	ctx context.Context
	url string
}

func openTab(t *testing.T, browser context.Context, c client) tab {
	ctx, closeTab := chromedp.NewContext(browser)
	var watchers sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		watchers.Wait()
	})
	p := tab{t: t, ctx: ctx, url: c.url + "/"}
	p.do(chromedp.EmulateViewport(1280, 800))
	logged := chromedp.Console(ctx)
	watchers.Go(func() {
		for message, err := range logged {
			if err == nil && message.Type != chromedp.ConsoleDebug && !strings.HasPrefix(message.Text, "Failed to load resource") {
				t.Errorf("the page logged %v", message)
			}
		}
	})
	require.NoError(t, chromedp.Listen(ctx, func(event any) {
		if sent, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasPrefix(sent.Request.URL, "data:") {
			assert.True(t, strings.HasPrefix(sent.Request.URL, p.url), "the page asked for %s", sent.Request.URL)
			assert.NotContains(t, sent.Request.URL, c.token)
		}
	}))
	return p
}

// signedIn opens the printed link, and goes to a page such as "/sessions/s".
func signedIn(t *testing.T, browser context.Context, c client, page string) tab {
	p := openTab(t, browser, c)
	p.do(chromedp.Navigate(p.url + "#token=" + c.token))
	p.waitFor(".app", "")
	p.visit(page)
	return p
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	require.NoError(p.t, chromedp.Do(p.ctx, steps...))
}

func evaluate[T any](p tab, script string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	require.NoError(p.t, err)
	return value
}

// visit returns once the console has seen the new fragment.
func (p tab) visit(page string) {
	evaluate[bool](p, `new Promise((done) => {
		const before = location.hash;
		addEventListener("hashchange", () => done(true), { once: true });
		location.hash = `+strconv.Quote(page)+`;
		if (location.hash === before) done(true);
	})`)
}

func (p tab) waitUntil(condition string) {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); !evaluate[bool](p, "Boolean("+condition+")"); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("never true: %s\nThe page says:\n%.2000s", condition, evaluate[string](p, "document.body.innerText"))
		}
	}
}

// visible is the script for the elements that match selector, can be seen and hold text.
func visible(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility() && e.textContent.includes(%q))`, selector, text)
}

func (p tab) waitFor(selector, text string) {
	p.t.Helper()
	p.waitUntil(visible(selector, text) + ".length")
}

func (p tab) count(selector string) int { return evaluate[int](p, visible(selector, "")+".length") }

func (p tab) click(selector, text string) {
	p.t.Helper()
	p.waitUntil(visible(selector, text) + ".slice(0, 1).map((e) => e.click()).length")
}

func (p tab) press(keys string) { p.do(chromedp.KeyEvent(keys)) }

// tabTo presses Tab until the focus is on an element that matches selector and holds text.
func (p tab) tabTo(selector, text string) {
	p.t.Helper()
	p.waitFor(selector, text)
	for presses := 0; !evaluate[bool](p, visible(selector, text)+".includes(document.activeElement)"); presses++ {
		require.Less(p.t, presses, 60, "Tab never reaches %s", selector)
		p.press(kb.Tab)
	}
}
