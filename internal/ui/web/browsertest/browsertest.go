// Package browsertest drives Chromium for the tests of the two pages.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

// patience is for a machine that is busy with other tests. Nothing waits it out unless it fails.
const patience = 90 * time.Second

// A Browser is one Chromium process, which ends with the test that started it.
type Browser struct{ ctx context.Context }

// Start starts Chromium, cut off from every host but 127.0.0.1.
func Start(t *testing.T) Browser {
	t.Helper()
	if testing.Short() {
		t.Skip("a page is the same under every tier, emulator and race detector")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")),
		chromedp.StartTimeout(patience),
		chromedp.DisableGPU,
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("hide-scrollbars", true),
	)
	ctx, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopAllocator)
	ctx, stop := chromedp.NewContext(ctx)
	t.Cleanup(stop)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return Browser{ctx}
}

// A Tab shows one page. Its methods end the test if they fail.
type Tab struct {
	t   *testing.T
	ctx context.Context
}

// Open opens a page, 1280 pixels wide and in light mode. The test fails if the page ever writes to the console, which is
// where exceptions and refusals under its content policy go, or if it asks for anything outside the folder of its URL.
func (b Browser) Open(t *testing.T, url string) Tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(b.ctx)
	tab := Tab{t, ctx}
	messages, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	var watchers sync.WaitGroup
	watchers.Go(func() {
		for message, err := range messages {
			if err == nil {
				t.Errorf("the console has: %v", message)
			}
		}
	})
	home := url[:strings.LastIndex(url, "/")+1]
	watchers.Go(func() {
		for event, err := range requests {
			if err == nil && !strings.HasPrefix(event.Request.URL, home) && !strings.HasPrefix(event.Request.URL, "data:") {
				t.Errorf("the page asked for %s", event.Request.URL)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		watchers.Wait()
	})
	tab.Do(chromedp.EmulateViewport(1280, 900))
	tab.Prefer("light")
	tab.Do(chromedp.Navigate(url))
	return tab
}

// Do runs actions in order.
func (tab Tab) Do(actions ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	run(tab, chromedp.Steps(actions...))
}

func run[T any](tab Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		tab.t.Fatal(err)
	}
	return result
}

// Click clicks the first element that matches, with the mouse.
func (tab Tab) Click(selector string) {
	tab.t.Helper()
	tab.Do(chromedp.Click(chromedp.CSS(selector)))
}

// Press sends keys to the element that has the focus.
func (tab Tab) Press(keys ...string) {
	tab.t.Helper()
	tab.Do(chromedp.KeyEvent(strings.Join(keys, "")))
}

// Type types over the text in a box.
func (tab Tab) Type(selector, text string) {
	tab.t.Helper()
	tab.Eval(fmt.Sprintf("(box => { box.focus(); box.select() })(document.querySelector(%q))", selector))
	tab.Press(text)
}

// Prefer sets the colour scheme to "light" or "dark".
func (tab Tab) Prefer(scheme string) {
	tab.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(tab.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		tab.t.Fatal(err)
	}
}

// Eval returns the value of a JavaScript expression, as String gives it.
func (tab Tab) Eval(expression string) string {
	tab.t.Helper()
	return run(tab, chromedp.Evaluate[string]("String("+expression+")"))
}

// Expect waits until an expression has the given value.
func (tab Tab) Expect(expression, want string) {
	tab.t.Helper()
	for deadline := time.Now().Add(patience / 3); ; time.Sleep(10 * time.Millisecond) {
		got := tab.Eval(expression)
		if got == want {
			return
		}
		if time.Now().After(deadline) {
			tab.t.Fatalf("%s\n got: %s\nwant: %s", expression, got, want)
		}
	}
}

// Shows waits until the elements that match have the given texts.
func (tab Tab) Shows(selector string, want ...string) {
	tab.t.Helper()
	tab.Expect(fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.textContent).join(' | ')", selector), strings.Join(want, " | "))
}

// cutNumbers lists the texts with a digit that end in an ellipsis, or reach past the edge of an element that clips them.
// It allows a pixel for rounding, and three above and below for the empty part of a line.
const cutNumbers = `(() => {
	const cut = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = new Range();
	for (let text; text = texts.nextNode();) {
		range.selectNode(text);
		const box = range.getBoundingClientRect();
		if (!/\d/.test(text.data) || box.width == 0) continue;
		let whole = !/[\d.]…/.test(text.data);
		for (let e = text.parentElement; e; e = e.parentElement) {
			const edge = e.getBoundingClientRect();
			whole &&= getComputedStyle(e).overflow == 'visible' ||
				box.left > edge.left - 1 && box.right < edge.right + 1 && box.top > edge.top - 3 && box.bottom < edge.bottom + 3;
		}
		if (!whole) cut.push(text.data);
	}
	return cut.concat([...document.querySelectorAll('input, textarea')].filter(e => e.scrollWidth > e.clientWidth).map(e => e.value));
})()`

// CheckLooks checks that the page follows dark mode, that it fits a phone with no sideways scrolling,
// and that no number is cut off at a desktop's width, a tablet's or a phone's.
// If NARROW_SCREENSHOTS names a folder, it saves a picture of each look there.
func (tab Tab) CheckLooks(name string) {
	tab.t.Helper()
	const dark = `['backgroundColor', 'color'].map(p => getComputedStyle(document.body)[p].match(/\d+/)[0] < 128)`
	tab.Expect(dark, "false,true")
	tab.save(name + "-light")
	tab.Prefer("dark")
	tab.Expect(dark, "true,false")
	tab.save(name + "-dark")
	tab.Prefer("light")

	tab.Expect(cutNumbers, "")
	for _, width := range []int64{920, 360} {
		tab.Do(chromedp.EmulateViewport(width, 740))
		tab.Expect(`[...document.querySelectorAll('.chart > svg')].every(e => e.getAttribute('width') == e.parentNode.clientWidth)`, "true")
		tab.Expect(cutNumbers, "")
	}
	tab.Expect("document.documentElement.scrollWidth", "360")
	tab.save(name + "-phone")
}

func (tab Tab) save(name string) {
	tab.t.Helper()
	if folder := os.Getenv("NARROW_SCREENSHOTS"); folder != "" {
		if err := os.WriteFile(filepath.Join(folder, name+".png"), run(tab, chromedp.FullScreenshot(100)), 0o666); err != nil {
			tab.t.Fatal(err)
		}
	}
}
