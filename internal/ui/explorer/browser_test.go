package explorer

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/narrowfloat/narrow/internal/ui/web/browsertest"
)

const (
	typed   = "document.getElementById('x').value"
	focused = "document.activeElement.id"
)

func TestInABrowser(t *testing.T) { browsertest.InEach(t, testIn) }

func testIn(t *testing.T, browser browsertest.Browser) {
	server := httptest.NewServer(Handler())
	defer server.Close()
	open := func(t *testing.T, query string) browsertest.Tab {
		tab := browser.Open(t, server.URL+"/"+query)
		tab.Expect("document.querySelectorAll('#rows tr').length", "18")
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

	t.Run("bad input stays text, and can be put right", func(t *testing.T) {
		tab := browser.Open(t, server.URL+"/?x=<img+src=a>")
		tab.Expect("document.getElementById('number-problem').textContent.split(';')[0]", `"<img src=a>" is not a number`)
		tab.Expect("document.images.length", "0")
		tab.Type("#x", "3")
		tab.Shows("#number-problem, #value", "", "3")
	})

	t.Run("a late answer is dropped", func(t *testing.T) {
		release := make(chan struct{})
		slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Get("x") == "1" {
				select {
				case <-release:
				case <-t.Context().Done():
				}
			}
			Handler().ServeHTTP(w, r)
		}))
		t.Cleanup(slow.Close)
		tab := browser.Open(t, slow.URL+"/")
		tab.Type("#x", "12")
		tab.Shows("#value", "12")
		close(release)
		tab.Expect("performance.getEntriesByType('resource').some(e => e.name.includes('x=1&'))", "true")
		tab.Type("#block", "6") // one more round trip, by the end of which the answer has been handled
		tab.Shows("#value, #left-result .scale b", "12", "1")
	})

	t.Run("looks", func(t *testing.T) { open(t, "").CheckLooks("explorer") })
	t.Run("looks with long numbers", func(t *testing.T) { open(t, "?format=f64&x=-1.234e-310").CheckLooks("explorer-f64") })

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
