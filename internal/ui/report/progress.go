package report

import (
	"io"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/narrowfloat/narrow/internal/base/parallel"
)

const redrawInterval = 100 * time.Millisecond

// ProgressOn returns a bar with rate and time left, which clears itself when done, or nil if w is no terminal.
func ProgressOn(w io.Writer) parallel.Progress {
	if !isTerminal(w) {
		return nil
	}
	return &progress{w: w}
}

// A bar that cannot be drawn is no reason to stop a job, so its errors are dropped.
type progress struct {
	w   io.Writer
	bar *progressbar.ProgressBar
}

func (p *progress) Start(activity string, total int64) { p.start(activity, total, true) }

func (p *progress) StartSteps(activity string, total int64) { p.start(activity, total, false) }

func (p *progress) start(activity string, total int64, inBytes bool) {
	p.bar = progressbar.NewOptions64(max(total, 1),
		progressbar.OptionSetWriter(p.w),
		progressbar.OptionSetDescription(activity),
		progressbar.OptionSetWidth(24),
		progressbar.OptionShowBytes(inBytes),
		progressbar.OptionUseIECUnits(true),
		progressbar.OptionSetPredictTime(true),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionThrottle(redrawInterval),
		progressbar.OptionClearOnFinish(),
		progressbar.OptionUseANSICodes(true), // clears the whole line, with the echo of a Ctrl-C
	)
}

func (p *progress) Advance(bytes int64) { _ = p.bar.Add64(bytes) }

func (p *progress) Finish() { _ = p.bar.Clear() }

// A PassBar shows the progress of package convert, which gives totals and not advances.
type PassBar struct {
	Bar parallel.Progress // may be nil

	isDrawn bool
	done    int64
}

// The other passes run the model.
var passesInBytes = []string{"reading", "measuring", "converting"}

// Show is for convert.Options.Progress.
func (b *PassBar) Show(pass string, done, total int64) {
	if b.Bar == nil {
		return
	}
	if done == 0 {
		b.Clear()
		if counter, ok := b.Bar.(parallel.StepCounter); ok && !slices.Contains(passesInBytes, pass) {
			counter.StartSteps(pass, total)
		} else {
			b.Bar.Start(pass, total)
		}
		b.isDrawn, b.done = true, 0
	}
	b.Bar.Advance(done - b.done)
	b.done = done
}

// Clear takes the bar off the screen.
func (b *PassBar) Clear() {
	if b.isDrawn {
		b.Bar.Finish()
	}
	b.isDrawn = false
}
