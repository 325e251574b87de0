package kerneltest

import (
	"context"
	"fmt"
	"os"
	"runtime/pprof"
	"strings"
	"sync"
)

// A fault in C, or an illegal instruction, ends the process with no chance for Go code to run.
// But the runtime prints the goroutine as it dies, and can be told to print that goroutine's labels too.
var showLabelsInCrashes = sync.OnceFunc(func() {
	// The last setting wins, so the user's own go after this one.
	_ = os.Setenv("GODEBUG", strings.TrimSuffix("tracebacklabels=1,"+os.Getenv("GODEBUG"), ",")) // the name is valid
})

// named runs a step of the check so that a crash names its case and its seed, even on a goroutine that it starts.
func (c *checker) named(name string, step func() error) (err error) {
	showLabelsInCrashes()
	label := pprof.Labels("kerneltest", fmt.Sprintf("%s; replay with %s=%d", name, seedVariable, c.seed))
	pprof.Do(context.Background(), label, func(context.Context) { err = step() })
	if err != nil {
		return fmt.Errorf("%s:\n%w", name, err)
	}
	return nil
}
