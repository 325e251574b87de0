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

// check runs a case so that a crash names it and the seed, even on a goroutine that the kernel starts.
func (c *checker) check(tc testCase) (err error) {
	showLabelsInCrashes()
	label := pprof.Labels("kerneltest", fmt.Sprintf("%s; replay with %s=%d", tc.describe(), seedVariable, c.seed))
	pprof.Do(context.Background(), label, func(context.Context) { err = c.runCase(tc) })
	return err
}
