package explorer

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/narrowfloat/narrow/internal/ui/web/browsertest"
)

const (
	typed   = "document.getElementById('x').value"
	focused = "document.activeElement.id"
	answers = "performance.getEntriesByType('resource').filter(e => e.name.includes('/number')).length"
)

// A slowLink holds requests back from stop to resume.
type slowLink struct{ stopped atomic.Bool }

func (l *slowLink) stop()   { l.stopped.Store(true) }
func (l *slowLink) resume() { l.stopped.Store(false) }

func (l *slowLink) wait() {
	for l.stopped.Load() {
		time.Sleep(5 * time.Millisecond)
	}
}

// openSlowly opens the page through a link that can hold back the requests for which isSlow is true.
func openSlowly(t *testing.T, browser browsertest.Browser, query string, isSlow func(*http.Request) bool) (browsertest.Tab, *slowLink) {
	link := new(slowLink)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isSlow(r) {
			link.wait()
		}
		Handler().ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		link.resume() // a test that failed may not have
		server.Close()
	})
	tab := browser.Open(t, server.URL+"/"+query)
	tab.Expect("document.querySelectorAll('#rows tr').length", "18")
	return tab, link
}

func TestInABrowser(t *testing.T) { browsertest.InEach(t, testIn) }

func testIn(t *testing.T, browser browsertest.Browser) {
	server := httptest.NewServer(Handler())
	defer server.Close()
	open := func(t *testing.T, query string) browsertest.Tab {
		tab := browser.Open(t, server.URL+"/"+query)
		tab.Expect("document.querySelectorAll('#rows tr').length", "18")
		tab.Eval("performance.now = () => window.clock ?? 0") // a busy machine's delays are no pauses in typing
		return tab
	}

	t.Run("a number", func(t *testing.T) {
		tab := open(t, "?format=f16")
		tab.Type("#x", "0.1")
		tab.Shows("#value, #code", "0x2e66", "0.099975586")
		tab.Shows("#rows tr:nth-child(2) :is(th, .value)", "bf16", "0.100097656")
		tab.Shows("#line text.strong, #ranges text.strong", "0.1", "0.099975586", "0.1")
		tab.Expect("location.search", "?x=0.1&format=f16")

		tab.Click("#e4m3fn-7") // the sign
		tab.Shows("#value, #code", "0x9d", "-0.1015625")
		tab.Expect(typed+"+location.search", "-0.1015625?code=0x9d")
		tab.Click("#above")
		tab.Shows("#value", "-0.09375")
		tab.Click("#pick-e5m2")
		tab.Shows("#value, #code", "0xae", "-0.09375")

		tab.Eval("history.go(-3)")
		tab.Shows("#value", "0.099975586")
		tab.Eval("history.back()") // the three keystrokes are one step
		tab.Expect(typed, "3.14159")
	})

	t.Run("Back returns to each number that was typed", func(t *testing.T) {
		tab := open(t, "")
		tab.Type("#x", "11")
		tab.Type("#x", "22") // over the selection
		tab.Press(kb.Backspace, kb.Backspace, "33", kb.Enter, "4")
		tab.Eval("window.clock = 5000")
		tab.Press("e")
		tab.Expect("document.getElementById('x').ariaInvalid", "true")
		tab.Eval("window.clock = 10000")
		tab.Press("1") // 334e was no number, so it is no step
		tab.Expect(typed, "334e1")
		for _, want := range []string{"334", "33", "22", "11", "3.14159"} {
			tab.Eval("history.back()")
			tab.Expect(typed, want)
		}
	})

	t.Run("a code in the box", func(t *testing.T) {
		tab := open(t, "")
		tab.Type("#x", "0x7e")
		tab.Shows("#code, #value", "0x7e", "448")
		tab.Expect(typed, "0x7e")
		tab.Type("#x", "0x3c00")
		tab.Expect("document.getElementById('number-problem').textContent.includes('does not fit e4m3fn')", "true")
		tab.Eval("(list => { list.value = 'f16'; list.dispatchEvent(new Event('change')) })(document.getElementById('format'))")
		tab.Shows("#number-problem, #value", "", "1")
		tab.Click("#pick-e2m1")
		tab.Shows("#code, #value", "0x2", "1")
	})

	t.Run("a click on a format reads the code that another refused", func(t *testing.T) {
		tab := open(t, "?x=0x3c")
		tab.Type("#x", "0x3c00")
		tab.Expect("document.getElementById('number-problem').textContent.includes('does not fit e4m3fn')", "true")
		tab.Click("#pick-f16")
		tab.Shows("#number-problem, #code, #value", "", "0x3c00", "1")
		tab.Expect(typed, "0x3c00")
	})

	t.Run("the page goes on if the history refuses an entry", func(t *testing.T) {
		tab := open(t, "?x=1")
		tab.Eval("history.pushState = () => { throw new DOMException('too often', 'SecurityError') }")
		tab.Click("#above")
		tab.Shows("#value", "1.125")
	})

	t.Run("the URL holds the state", func(t *testing.T) {
		tab := open(t, "?x=500&rounding=up&block=7.5+1&left=mxfp4.floor&right=mxfp8&zoom=f32")
		tab.Shows("#value", "nan")
		tab.Click("#saturate")
		tab.Shows("#value", "448")
		tab.Reload()
		tab.Shows("#value", "448")
		tab.Shows("#left-result tbody td:nth-child(4)", "6", "1")
		tab.Expect("[...document.querySelectorAll('input, select, textarea')].map(e => e.type == 'checkbox' ? e.checked : e.value)",
			"500,up,true,e4m3fn,f32,7.5 1,mxfp4.floor,mxfp8")
	})

	t.Run("the URL may use other spellings", func(t *testing.T) {
		tab := open(t, "?rounding=UP&format=half&zoom=none&left=MXFP8.Floor&right=nvfp4.max")
		tab.Expect("[...document.querySelectorAll('select')].map(e => e.value)", "up,f16,auto,mxfp8.floor,nvfp4")
	})

	t.Run("by keyboard", func(t *testing.T) {
		tab := open(t, "?x=1&format=e2m1")
		tab.Eval("document.getElementById('format').focus()")
		tab.Press(kb.Tab, kb.End, " ")
		tab.Shows("#value", "1.5")
		tab.Expect(focused, "bit-0")
		tab.Press(kb.Tab, kb.Tab, kb.Enter)
		tab.Shows("#value", "2")
		tab.Press(kb.Tab, kb.ArrowUp, kb.ArrowRight, kb.Enter)
		tab.Shows("#value", "-2")
		tab.Expect(focused, "e3m2-5")
		tab.Press(kb.Tab) // the whole table is one stop
		tab.Expect(focused, "zoom")
	})

	t.Run("a block", func(t *testing.T) {
		tab := open(t, "")
		tab.Type("#block", "12 -5")
		tab.Shows("#left-result tbody td:not(.picture)", "12", "0111", "6", "12", "-5", "1100", "-2", "-4")
		tab.Shows("#schemes .scale b", "2", "448")
		tab.Press("x")
		tab.Expect("document.getElementById('block-problem').textContent.split(';')[0]", `number 2: "-5x" is not a number`)
		tab.Press(kb.Backspace)
		tab.Shows("#block-problem, .stale")
	})

	t.Run("a row of 4,096 numbers", func(t *testing.T) {
		tab := open(t, "?right=mxfp8")
		tab.Paste("#block", "["+strings.Repeat("4.0, ", 4064)+strings.Repeat("0.0, ", 30)+"12.0, -5.0]")
		const verdict = "mxfp8 lost nothing, and mxfp4 has an SNR of 48.1 dB. mxfp4 is smaller, at 4.25 bits a value against 8.25." // as in TestALongRow
		tab.Shows("#verdict, #shown", verdict, "1–64 of 4,096 numbers")
		tab.Click("#next")
		tab.Shows("#shown", "65–128 of 4,096 numbers")
		tab.Reload()
		tab.Shows("#verdict, #shown", verdict, "65–128 of 4,096 numbers")
		tab.Expect("[location.search, document.getElementById('unlinked').hidden]", "?right=mxfp8&page=2,false")

		tab.Click("nav a") // a link within the page makes an entry of its own in the history
		tab.Expect("location.hash", "#ranges-title")
		tab.Reload()
		tab.Shows("#verdict, #shown", verdict, "65–128 of 4,096 numbers")
		tab.Eval("history.go(-3)")
		tab.Shows("#shown", "1–16 of 16 numbers")
	})

	t.Run("bad input stays text, and can be put right", func(t *testing.T) {
		tab := browser.Open(t, server.URL+"/?x=<img+src=a>")
		tab.Expect("document.getElementById('number-problem').textContent.split(';')[0]", `"<img src=a>" is not a number`)
		tab.Expect("document.images.length", "0")
		tab.Type("#x", "3")
		tab.Shows("#number-problem, #value", "", "3")
	})

	t.Run("a late answer is dropped", func(t *testing.T) {
		tab, link := openSlowly(t, browser, "", func(r *http.Request) bool { return r.FormValue("x") == "1" })
		link.stop()
		tab.Type("#x", "12")
		tab.Shows("#value", "12")
		link.resume()
		tab.Expect(answers, "3")
		tab.Type("#block", "6") // one more round trip, by the end of which the answer has been handled
		tab.Shows("#value, #left-result .scale b", "12", "1")
	})

	t.Run("no click is lost on a slow link", func(t *testing.T) {
		tab, link := openSlowly(t, browser, "?x=1", func(*http.Request) bool { return true })
		clickAll := func(selectors ...string) {
			link.stop()
			for _, selector := range selectors {
				tab.Click(selector)
			}
			link.resume()
		}
		clickAll("#bit-0", "#bit-1", "#e4m3fn-7") // from 0x38
		tab.Shows("#code, #value", "0xbb", "-1.375")
		clickAll("#below", "#below", "#below", "#bit-7", "#pick-f16", "#f16-10") // -1.75, 1.75, and then half of that
		tab.Shows("#code, #value", "0x3b00", "0.875")

		link.stop()
		before := tab.Eval(answers)
		tab.Click("#bit-15")
		tab.Shows("#bit-15", "1")   // at once
		tab.Hold("#bit-8", func() { // the answer comes between the press and the release
			link.resume()
			tab.Expect(answers+" > "+before, "true")
		})
		tab.Shows("#code, #value", "0xba00", "-0.75")
	})

	t.Run("looks", func(t *testing.T) {
		tab := open(t, "")
		tab.CheckLooks("explorer")
		tab.Expect("document.getElementById('ranges').textContent.includes('0.00195 to 448')", "true") // e4m3fn, on a phone
	})
	t.Run("looks with long numbers", func(t *testing.T) { open(t, "?format=f64&x=-1.2345678901234567e-300").CheckLooks("explorer-f64") })

	t.Run("a pasted column with decimal commas", func(t *testing.T) {
		tab := open(t, "?block=0,31%0A-1,24")
		tab.Shows("#block-problem", `"0,31" could be one number or two; write a decimal point, or a space after the comma`)
		tab.Eval("(box => { box.focus(); box.selectionStart = 99; document.execCommand('insertText', false, '\\n0,07') })(document.getElementById('block'))")
		tab.Shows("#block-problem, #left-result tbody td:first-child", "", "0.31", "-1.24", "0.07")
	})

	t.Run("no number is cut", func(t *testing.T) {
		tab := open(t, "?x=-1.2345678901234567890123456789e-30&block=-2.38e-07+-1.2345678e-07+-1.2345678e-16&left=mxfp4&right=mxfp8-e5m2")
		tab.Shows("#left-result tbody tr:first-child td:nth-child(4)", "-2.3841858e-07") // -2^-22
		tab.CheckLooks("explorer-small")
	})
}
