package server_test

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/tools"
)

var screenshots = flag.String("screenshots", "", "a folder in which to save screenshots of the console")

func consoleFitsBothThemesAndAPhone(t *testing.T, browser context.Context) {
	c := serve(t, shop(t))
	p := signedIn(t, browser, c, "/sessions/order-1017")
	c.start("invoice-march", "hang")
	c.send("refund-0988", "refund")
	p.waitFor(".empty", "A new session")
	c.send("order-1017", "Where is order 1017? The lamp was missing from the first parcel.")
	p.waitFor(".answer table", "")

	var backgrounds []string
	for _, look := range []struct {
		name, scheme  string
		width, height int64
	}{{"light", "light", 1280, 800}, {"dark", "dark", 1280, 800}, {"phone", "light", 375, 740}} {
		_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}},
		})
		require.NoError(t, err)
		p.do(chromedp.EmulateViewport(look.width, look.height))
		backgrounds = append(backgrounds, evaluate[string](p, "getComputedStyle(document.body).backgroundColor"))
		for _, page := range [][3]string{
			{"list", "/sessions", ".row"},
			{"approval", "/sessions/refund-0988", ".span.approval"},
			{"chat", "/sessions/order-1017", ".answer table"},
			{"tool", "/tools/order_status", ".try"},
			{"activity", "/activity", ".tile"},
		} {
			p.visit(page[1])
			p.waitFor(page[2], "")
			assert.Empty(t, evaluate[[]string](p, visible("body *", "")+`.filter((e) => e.getBoundingClientRect().right > innerWidth + 1).map((e) => e.className)`),
				"%s, %s: these stick out", look.name, page[0])
			p.screenshot(page[0] + "-" + look.name)
		}
	}
	assert.NotEqual(t, backgrounds[0], backgrounds[1])
	p.click("[aria-label^='Switch']", "")
	assert.Equal(t, backgrounds[1], evaluate[string](p, "getComputedStyle(document.body).backgroundColor"))
}

func (p tab) screenshot(name string) {
	if *screenshots != "" {
		picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
		require.NoError(p.t, err)
		require.NoError(p.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
	}
}

const shopAnswer = "Order **1017** was split into two parcels, and the lamp is in the second.\n\n" +
	"| Parcel | Contents | Status |\n|---|---|---|\n| `PK-4471` | Desk, two shelves | Delivered on Monday |\n" +
	"| `PK-4502` | Lamp | Out for delivery |\n\nIt should arrive **today before 18:00**. If it does not, I can:\n\n" +
	"- send another one, as 14 are in stock\n- refund it, once a colleague approves"

// shop plays a turn with parallel calls and a sub-agent, one that needs approval, and one that runs on.
func shop(t *testing.T) *runtime.Runtime {
	type order struct {
		Order string `json:"order" jsonschema_description:"Order number, as on the receipt"`
		Items bool   `json:"items,omitempty" jsonschema_description:"Whether to list the items too"`
	}
	const tick = 20 * time.Millisecond
	lookUp := func(name, description string, ticks time.Duration, key, value string) tools.Tool {
		return tools.New(name, description, func(ctx context.Context, _ order) (string, error) {
			time.Sleep(ticks * tick) // it gives the bar a length
			if key == "" {
				return value, nil
			}
			return value, tools.Append(ctx, tools.NewKey[[]string](key), value)
		}, tools.Idempotent())
	}
	usage := messages.Usage{Input: 812, Output: 96}
	courier := runtime.Agent{Name: "courier", Description: "Asks the courier about a parcel", Model: scripted.New(scripted.Text("Today.").After(11 * tick))}
	return newRuntime(t, scripted.Func(func(request *models.Request) scripted.Step {
		switch latest := last(request.Messages); {
		case latest.Text() == "hang":
			return scripted.Text("").After(time.Hour)
		case latest.Text() == "refund":
			return calls("pay", `{"account":4471,"memo":"Refund for order 0988"}`).WithText("That needs a colleague's approval.").After(3 * tick)
		case latest.Role == messages.RoleUser:
			const arguments = `{"order":"1017"}`
			return scripted.Calls(scripted.Call("order_status", arguments), scripted.Call("list_parcels", arguments),
				scripted.Call("check_stock", arguments), scripted.Call("courier", `{"task":"When is PK-4502 due?"}`)).After(8 * tick).WithUsage(usage)
		default:
			return scripted.Text(shopAnswer).After(13 * tick).WithUsage(usage)
		}
	}), runtime.WithAgents(courier), runtime.WithTools(runtime.AgentTool(courier),
		lookUp("order_status", "Where an order is now", 4, "orders", "1017"),
		lookUp("list_parcels", "The parcels of an order", 9, "watched_parcels", "PK-4502"),
		lookUp("check_stock", "How many of an order's items are left", 6, "", "14")))
}
