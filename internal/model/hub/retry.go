package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/narrowfloat/narrow/internal/base/lazy"
)

const (
	mostRetries         = 5
	firstWait, lastWait = time.Second, 8 * time.Second
	// longestWait is the most that a server may ask for. The Hub counts requests in windows of five minutes.
	longestWait = 10 * time.Minute
)

// A setback is a failure that may pass.
type setback struct {
	error
	wait time.Duration // that the server asks for, or 0
}

func isPassing(status int) bool {
	return slices.Contains([]int{http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}, status)
}

// spentLimit matches a RateLimit header with no requests left, such as `"api";r=0;t=55`.
var spentLimit = lazy.Regexp(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)`)

// waitAskedFor returns a second more than an answer says to wait, since it rounds down, or else 0.
func waitAskedFor(response *http.Response) time.Duration {
	text := response.Header.Get("Retry-After")
	if limit := spentLimit().FindStringSubmatch(response.Header.Get("RateLimit")); limit != nil && response.StatusCode == http.StatusTooManyRequests {
		text = limit[1]
	}
	seconds, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0
	}
	return time.Duration(seconds+1) * time.Second
}

// retry calls try until it gives anything but a setback, or has given too many.
func (c *Client) retry(ctx context.Context, try func() error) error {
	for retries := 0; ; retries++ {
		err := try()
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		s, isSetback := errors.AsType[*setback](err)
		if !isSetback {
			return err
		}
		wait := s.wait
		switch {
		case retries == mostRetries:
			return fmt.Errorf("%w (tried %d times)", s.error, retries+1)
		case wait > longestWait:
			return fmt.Errorf("%w, and asks for a wait of %v", s.error, wait)
		case wait == 0:
			wait = min(firstWait<<retries, lastWait)
		}
		if err := c.sleep(ctx, wait); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
