package hub

import (
	"fmt"
	"io/fs"
	"net/http"
	"strings"
)

// A refusal is an answer that asking again would not change.
type refusal struct {
	message string
	kind    error // fs.ErrNotExist, fs.ErrPermission or nil
}

func (r *refusal) Error() string { return r.message }
func (r *refusal) Unwrap() error { return r.kind }

var errNoRevision = &refusal{"the model has no such branch, tag or commit", fs.ErrNotExist}

// refusalOf explains a failed answer. It repeats none of the server's text, which may quote the request.
func (c *Client) refusalOf(response *http.Response) error {
	status, host := response.StatusCode, response.Request.URL.Host
	plain := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", host, status, http.StatusText(status)))
	if isPassing(status) {
		return &setback{&refusal{message: plain}, waitAskedFor(response)}
	}
	if !c.isEndpoint(response.Request.URL) {
		return &refusal{message: plain}
	}
	logIn := "run `hf auth login` or set HF_TOKEN"
	if c.token != "" {
		logIn = "use a token that may read it"
	}
	switch code, message := response.Header.Get("X-Error-Code"), response.Header.Get("X-Error-Message"); {
	case code == "RevisionNotFound":
		return errNoRevision
	case code == "EntryNotFound":
		return &refusal{"the Hub has no such file", fs.ErrNotExist}
	case code == "GatedRepo":
		return &refusal{fmt.Sprintf("the model is gated; ask for access on its page at %s, and %s", host, logIn), fs.ErrPermission}
	case message == "Access to this resource is disabled.":
		return &refusal{"the Hub has disabled the model", fs.ErrPermission}
	case status == http.StatusUnauthorized && strings.HasPrefix(message, "Invalid credentials"):
		return &refusal{"the Hub does not accept the token; run `hf auth login` or correct HF_TOKEN", fs.ErrPermission}
	case status == http.StatusUnauthorized, code == "RepoNotFound": // the Hub does not tell a missing model from a private one
		return &refusal{"there is no such model; if it is private, " + logIn, fs.ErrNotExist}
	case status == http.StatusForbidden:
		return &refusal{plain + "; " + logIn, fs.ErrPermission}
	case status == http.StatusNotFound:
		return &refusal{plain, fs.ErrNotExist}
	}
	return &refusal{message: plain}
}
