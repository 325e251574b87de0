package browsertest

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/chromedp/remote"
)

type object = map[string]any

// A session speaks WebDriver BiDi, one command at a time. Its messages have the shape of Chromium's, so chromedp carries them.
type session struct {
	conn     *remote.Conn
	lastID   int64
	lastText string             // of the last message
	watchers map[string]watcher // by the id of the tab
}

func dial(ctx context.Context, url string) (*session, error) {
	s := &session{watchers: map[string]watcher{}}
	var err error
	s.conn, err = remote.DialContext(ctx, url, remote.WithConnDebugf(func(format string, args ...any) {
		s.lastText = fmt.Sprintf(format, args...)
	}))
	return s, err
}

// call sends a command and waits for its result, which may be nil. Events that come meanwhile go to the watchers.
func (s *session) call(method string, params object, result any) error {
	defer time.AfterFunc(patience, func() { _ = s.conn.Close() }).Stop()
	text, err := json.Marshal(params)
	if err != nil {
		return err
	}
	s.lastID++
	if err := s.conn.Write(context.Background(), &cdproto.Message{ID: s.lastID, Method: cdproto.MethodType(method), Params: text}); err != nil {
		return err
	}
	for {
		var message cdproto.Message
		if err := s.conn.Read(context.Background(), &message); err != nil {
			// A refusal is the one message whose shape differs, so it ends here too, and its text has the cause.
			return fmt.Errorf("%s: %w, at %.500s", method, err, s.lastText)
		}
		switch {
		case message.Method != "":
			if err := s.dispatch(message); err != nil {
				return err
			}
		case result == nil:
			return nil
		default:
			return json.Unmarshal(message.Result, result)
		}
	}
}

const (
	logEvent     = "log.entryAdded"
	requestEvent = "network.beforeRequestSent"
)

func (s *session) dispatch(message cdproto.Message) error {
	var event struct {
		Context, Text string
		Source        struct{ Context string }
		Request       struct{ URL string }
	}
	if err := json.Unmarshal(message.Params, &event); err != nil {
		return err
	}
	if w, ok := s.watchers[event.Source.Context]; ok && message.Method == logEvent {
		w.logged(event.Text)
	}
	if w, ok := s.watchers[event.Context]; ok && message.Method == requestEvent {
		w.requested(event.Request.URL)
	}
	return nil
}
