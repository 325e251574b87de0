// Package explorer serves the page of `narrow explore`.
//
// The page does no arithmetic on the numbers that it shows. It sends its state, which is the query
// of its own URL, to /number and /blocks, and draws the text and positions that come back.
// The server reads no files, and answers only requests that name a loopback host.
package explorer

import (
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/ui/web"
)

//go:embed assets
var assets embed.FS

// Address reads HOST:PORT, :PORT or PORT, and refuses a host that another machine could reach. It looks up no name.
func Address(text string) (netip.AddrPort, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = "", text
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("%.60q is not an address; want a port up to 65535, as in 8080 or localhost:8080", text)
	}
	ip, ok := loopback(cmp.Or(host, "localhost"))
	if !ok {
		return netip.AddrPort{}, fmt.Errorf("the explorer serves this machine only, so %.60q will not do; want localhost, 127.0.0.1 or [::1]", host)
	}
	return netip.AddrPortFrom(ip, uint16(number)), nil
}

func loopback(host string) (netip.Addr, bool) {
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	ip, err := netip.ParseAddr(host)
	return ip, err == nil && ip.IsLoopback()
}

// Handler returns the page and the two calculations behind it.
func Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", servePage)
	mux.Handle("POST /number", answering(readNumber))
	mux.Handle("POST /blocks", answering(readBlocks))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A site can point its own name at 127.0.0.1, but the browser still sends that name.
		if _, ok := loopback((&url.URL{Host: r.Host}).Hostname()); !ok {
			http.Error(w, "the explorer answers only to localhost, 127.0.0.1 and [::1]", http.StatusForbidden)
			return
		}
		w.Header().Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, r)
	})
}

func servePage(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	page := web.Document{Title: "narrow explore", Assets: assets, Data: newCatalogue(), Fetches: true}
	_ = page.Write(w) // it fails only if the browser has left
}

// maxFormSize leaves 64 bytes for each number of the longest list.
const maxFormSize = 64 * maxValues

// answering serves the result of a calculation, or else what is wrong with its input.
// That is an everyday answer, since the page asks at every keystroke, and so has no error status.
func answering[T any](calculate func(url.Values) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var answer struct {
			Result  *T     `json:"result,omitempty"`
			Problem string `json:"problem,omitempty"`
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxFormSize)
		err := r.ParseForm()
		if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
			answer.Problem = fmt.Sprintf("the text is too long; there is room for %s, in %d MiB", spell.Count(maxValues, "number"), maxFormSize>>20)
		} else if err != nil {
			answer.Problem = err.Error()
		} else if result, err := calculate(r.Form); err != nil {
			answer.Problem = err.Error()
		} else {
			answer.Result = &result
		}
		text, err := json.Marshal(answer)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(text) // it fails only if the browser has left
	}
}
