package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// exitSignal plus a signal's number is the status by which shells report that signal.
const exitSignal = 128

// An interruption is the error of a job that a signal stopped.
type interruption struct{ signal syscall.Signal }

func (i interruption) Error() string {
	return "stopped by a signal (" + i.signal.String() + "); the output was not written"
}

// catchSignals returns a context that ends on Ctrl-C, SIGTERM or SIGHUP, so that a job can remove its temporary file.
// At other times those signals simply end the process. So does a write to a closed pipe: a command must print
// its result only once its files are complete.
func catchSignals(parent context.Context) (ctx context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(parent)
	caught := make(chan os.Signal, 1)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(caught, s)
		}
	}
	go func() {
		select {
		case s := <-caught:
			number, _ := s.(syscall.Signal)
			cancel(interruption{number})
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		signal.Stop(caught)
		cancel(nil)
	}
}

// dieOfSignal ends the process as the signal would have, since a shell stops a loop only for a command that died of
// Ctrl-C. It returns on a system that cannot do that.
func dieOfSignal(number int) {
	self, err := os.FindProcess(os.Getpid())
	if err == nil && self.Signal(syscall.Signal(number)) == nil {
		time.Sleep(time.Second) // another thread may receive it
	}
}
