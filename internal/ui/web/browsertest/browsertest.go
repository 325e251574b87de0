// Package browsertest drives Chromium and Firefox for the tests of the two pages.
package browsertest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/narrowfloat/narrow/internal/dev/testenv"
)

// patience is for a machine that is busy with other tests. Nothing waits it out unless it fails.
const patience = 90 * time.Second

// A Browser is one process, cut off from every host but 127.0.0.1. It ends with the test that started it.
type Browser struct {
	name    string
	newPage func(t *testing.T, w watcher) (page, error)
}

// A page is a tab, as the protocol of its browser drives it.
type page interface {
	navigate(url string) error
	reload() error
	resize(width, height int64) error
	prefer(colourScheme string) error
	eval(expression string) (string, error)
	mouse(x, y float64, down bool) error
	press(keys string) error
	screenshot() ([]byte, error)
}

// InEach runs a test in Chromium and then in Firefox.
func InEach(t *testing.T, test func(*testing.T, Browser)) {
	t.Helper()
	t.Run("chromium", func(t *testing.T) { test(t, Start(t)) })
	t.Run("firefox", func(t *testing.T) { test(t, startFirefox(t)) })
}

// program finds a browser, or ends the test.
func program(t *testing.T, name string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("a page is the same under every tier, emulator and race detector")
	}
	return testenv.Program(t, name)
}

// A watcher fails a test for what a page must never do.
type watcher struct {
	t    *testing.T
	home string // the folder of the page's URL
}

func (w watcher) logged(message any) { w.t.Errorf("the console has: %v", message) }

func (w watcher) requested(url string) {
	if !strings.HasPrefix(url, w.home) && !strings.HasPrefix(url, "data:") {
		w.t.Errorf("the page asked for %s", url)
	}
}

// A Tab shows one page. Its methods end the test if they fail.
type Tab struct {
	t       *testing.T
	browser string
	page    page
}

// Open opens a page, 1280 pixels wide and in light mode. The test fails if the page ever writes to the console, which is
// where exceptions and refusals under its content policy go, or if it asks for anything outside the folder of its URL.
func (b Browser) Open(t *testing.T, url string) Tab {
	t.Helper()
	opened, err := b.newPage(t, watcher{t, url[:strings.LastIndex(url, "/")+1]})
	tab := Tab{t, b.name, opened}
	tab.must(err)
	tab.Resize(1280)
	tab.must(tab.page.navigate(url))
	return tab
}

func (tab Tab) must(err error) {
	tab.t.Helper()
	if err != nil {
		tab.t.Fatal(err)
	}
}

// Reload loads the page again.
func (tab Tab) Reload() {
	tab.t.Helper()
	tab.must(tab.page.reload())
}

// Resize sets the width of the window, in pixels.
func (tab Tab) Resize(width int64) {
	tab.t.Helper()
	tab.must(tab.page.resize(width, 900))
}

// Click clicks the first element that matches, with the mouse.
func (tab Tab) Click(selector string) {
	tab.t.Helper()
	tab.Hold(selector, func() {})
}

// Hold presses the mouse's button on an element, calls meanwhile, and lets go.
func (tab Tab) Hold(selector string, meanwhile func()) {
	tab.t.Helper()
	element := fmt.Sprintf("document.querySelector(%q)", selector)
	tab.Expect(element+"?.checkVisibility()", "true")
	var x, y float64
	_, err := fmt.Sscanf(tab.Eval(`(e => {
		e.scrollIntoView({block: 'center'});
		const box = e.getBoundingClientRect();
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(`+element+`)`), "%g,%g", &x, &y)
	tab.must(err)
	tab.must(tab.page.mouse(x, y, true))
	meanwhile()
	tab.must(tab.page.mouse(x, y, false))
}

// Press sends keys to the element that has the focus. The package kb of chromedp names those that are not text.
func (tab Tab) Press(keys ...string) {
	tab.t.Helper()
	tab.must(tab.page.press(strings.Join(keys, "")))
}

// Type types over the text in a box, a key at a time.
func (tab Tab) Type(selector, text string) {
	tab.t.Helper()
	tab.selectAll(selector)
	tab.Press(text)
}

// Paste replaces the text in a box all at once.
func (tab Tab) Paste(selector, text string) {
	tab.t.Helper()
	tab.selectAll(selector)
	tab.Eval(fmt.Sprintf("document.execCommand('insertText', false, %q)", text))
}

func (tab Tab) selectAll(selector string) {
	tab.t.Helper()
	tab.Eval(fmt.Sprintf("(box => { box.focus(); box.select() })(document.querySelector(%q))", selector))
}

// Eval returns the value of a JavaScript expression, as String gives it.
func (tab Tab) Eval(expression string) string {
	tab.t.Helper()
	value, err := tab.page.eval("String(" + expression + ")")
	tab.must(err)
	return value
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
