package browsertest

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
)

//go:embed firefox.prefs
var firefoxPrefs []byte

func startFirefox(t *testing.T) Browser {
	t.Helper()
	s, err := launchFirefox(t, program(t, "firefox-esr"))
	if err == nil {
		err = errors.Join(
			s.call("session.new", object{"capabilities": object{}}, nil),
			s.call("session.subscribe", object{"events": []string{logEvent, requestEvent}}, nil))
	}
	if err != nil {
		t.Fatal(err)
	}
	return Browser{"firefox", s.newPage}
}

// launchFirefox starts the program with a new profile, and connects to the port that it chooses.
func launchFirefox(t *testing.T, path string) (*session, error) {
	profile := t.TempDir()
	if err := os.WriteFile(filepath.Join(profile, "user.js"), firefoxPrefs, 0o666); err != nil {
		return nil, err
	}
	cmd := exec.Command(path, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	cmd.Env = append(os.Environ(), "HOME="+profile, "MOZ_DISABLE_NONLOCAL_CONNECTIONS=1", "MOZ_CRASHREPORTER_DISABLE=1")
	cmd.Stderr, cmd.WaitDelay = io.Discard, patience // through a pipe, so that Wait also waits for Firefox's own children
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		var server struct {
			Port int `json:"ws_port"`
		}
		if text, err := os.ReadFile(filepath.Join(profile, "WebDriverBiDiServer.json")); err == nil && json.Unmarshal(text, &server) == nil {
			return dial(t.Context(), fmt.Sprintf("ws://127.0.0.1:%d/session", server.Port))
		}
	}
	return nil, fmt.Errorf("%s opened no port in %v", path, patience)
}

type firefoxPage struct {
	session *session
	id      string
}

func (s *session) newPage(t *testing.T, w watcher) (page, error) {
	var created struct{ Context string }
	if err := s.call("browsingContext.create", object{"type": "tab"}, &created); err != nil {
		return nil, err
	}
	p := firefoxPage{s, created.Context}
	s.watchers[p.id] = w
	t.Cleanup(func() {
		if err := p.call("browsingContext.close", object{}, nil); err != nil {
			t.Error(err)
		}
		delete(s.watchers, p.id)
	})
	return p, nil
}

func (p firefoxPage) call(method string, params object, result any) error {
	params["context"] = p.id
	return p.session.call(method, params, result)
}

func (p firefoxPage) navigate(url string) error {
	return p.call("browsingContext.navigate", object{"url": url, "wait": "complete"}, nil)
}

func (p firefoxPage) reload() error {
	return p.call("browsingContext.reload", object{"wait": "complete"}, nil)
}

func (p firefoxPage) resize(width, height int64) error {
	return p.call("browsingContext.setViewport", object{"viewport": object{"width": width, "height": height}}, nil)
}

// prefer forces the page's colours, since Firefox has no command that changes the system's preference.
func (p firefoxPage) prefer(colourScheme string) error {
	_, err := p.eval(fmt.Sprintf("document.documentElement.style.colorScheme = %q", colourScheme))
	return err
}

func (p firefoxPage) eval(expression string) (string, error) {
	var outcome struct {
		Result           struct{ Value string }
		ExceptionDetails *struct{ Text string }
	}
	err := p.session.call("script.evaluate", object{"expression": expression, "target": object{"context": p.id}, "awaitPromise": false}, &outcome)
	if outcome.ExceptionDetails != nil {
		return "", fmt.Errorf("%s: %s", expression, outcome.ExceptionDetails.Text)
	}
	return outcome.Result.Value, err
}

func (p firefoxPage) perform(device string, actions ...object) error {
	return p.call("input.performActions", object{"actions": []object{{"type": device, "id": device, "actions": actions}}}, nil)
}

func (p firefoxPage) mouse(x, y float64, down bool) error {
	if !down {
		return p.perform("pointer", object{"type": "pointerUp", "button": 0})
	}
	return p.perform("pointer", object{"type": "pointerMove", "x": x, "y": y}, object{"type": "pointerDown", "button": 0})
}

// webDriverKeys has WebDriver's codes for the keys that are not text.
var webDriverKeys = map[string]string{
	kb.Backspace: "\ue003", kb.Tab: "\ue004", kb.Enter: "\ue006", kb.End: "\ue010", kb.Home: "\ue011",
	kb.ArrowLeft: "\ue012", kb.ArrowUp: "\ue013", kb.ArrowRight: "\ue014", kb.ArrowDown: "\ue015",
}

func (p firefoxPage) press(keys string) error {
	var actions []object
	for _, r := range keys {
		key := cmp.Or(webDriverKeys[string(r)], string(r))
		actions = append(actions, object{"type": "keyDown", "value": key}, object{"type": "keyUp", "value": key})
	}
	return p.perform("key", actions...)
}

func (p firefoxPage) screenshot() ([]byte, error) {
	var picture struct{ Data []byte }
	err := p.call("browsingContext.captureScreenshot", object{"origin": "document"}, &picture)
	return picture.Data, err
}
