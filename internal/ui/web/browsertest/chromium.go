package browsertest

import (
	"context"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

// Start starts Chromium, for a test that one browser is enough for.
func Start(t *testing.T) Browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program(t, "chromium")),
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
	return Browser{"chromium", func(t *testing.T, w watcher) (page, error) { return newChromiumPage(ctx, t, w) }}
}

type chromiumPage struct{ ctx context.Context }

func newChromiumPage(browser context.Context, t *testing.T, w watcher) (page, error) {
	ctx, closeTab := chromedp.NewContext(browser)
	messages, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	var watchers sync.WaitGroup
	watchers.Go(func() {
		for message, err := range messages {
			if err == nil {
				w.logged(message)
			}
		}
	})
	watchers.Go(func() {
		for event, err := range requests {
			if err == nil {
				w.requested(event.Request.URL)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		watchers.Wait()
	})
	p := chromiumPage{ctx}
	return p, p.prefer("light")
}

func run[T any](p chromiumPage, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func (p chromiumPage) do(action chromedp.Action[chromedp.Void]) error {
	_, err := run(p, action)
	return err
}

func (p chromiumPage) navigate(url string) error   { return p.do(chromedp.Navigate(url)) }
func (p chromiumPage) reload() error               { return p.do(chromedp.Reload()) }
func (p chromiumPage) press(keys string) error     { return p.do(chromedp.KeyEvent(keys)) }
func (p chromiumPage) screenshot() ([]byte, error) { return run(p, chromedp.FullScreenshot(100)) }

func (p chromiumPage) mouse(x, y float64, down bool) error {
	event := chromedp.MouseReleased
	if down {
		event = chromedp.MousePressed
	}
	return p.do(chromedp.MouseEvent(event, x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
}

func (p chromiumPage) resize(width, height int64) error {
	return p.do(chromedp.EmulateViewport(width, height))
}

func (p chromiumPage) eval(expression string) (string, error) {
	return run(p, chromedp.Evaluate[string](expression))
}

func (p chromiumPage) prefer(colourScheme string) error {
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: colourScheme}}
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	return err
}
