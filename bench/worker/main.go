//go:build linux

// Worker times calls of the public API for the benchmark's driver, which is in Python.
//
// Each line of standard input is a request in JSON. One that names a kernel is followed by
// the bytes of its input, and is answered with the bytes of its output. Any other asks for
// a turn at that kernel, and is answered with the seconds of one call, as a little-endian float64.
package main

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"time"
)

// A kernel returns the call to time, which turns n elements of input into output.
type kernel func(args []string, output, input []byte, n int) (func(), error)

var kernels = map[string]kernel{
	"convert":    convert,
	"x448":       x448,
	"block":      scaled,
	"function":   function,
	"product":    product,
	"accumulate": accumulate,
	"read":       read,
}

type request struct {
	Kernel                   []string // a key of kernels, then its arguments
	N, InputSize, OutputSize int

	TurnSeconds, BatchSeconds float64
}

type worker struct {
	requests      *bufio.Reader
	replies       io.Writer
	input, output buffer
	call          func()
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("worker: ")
	w := worker{requests: bufio.NewReader(os.Stdin), replies: os.Stdout}
	for {
		line, err := w.requests.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return
		}
		if err == nil {
			err = w.answer(line)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}

func (w *worker) answer(line []byte) error {
	var r request
	if err := json.Unmarshal(line, &r); err != nil {
		return err
	}
	if len(r.Kernel) > 0 {
		return w.prepare(r)
	}
	if w.call == nil {
		return errors.New("a turn was requested before a kernel")
	}
	return binary.Write(w.replies, binary.LittleEndian, takeTurn(w.call, r.TurnSeconds, r.BatchSeconds))
}

func (w *worker) prepare(r request) (err error) {
	setUp, ok := kernels[r.Kernel[0]]
	if !ok {
		return fmt.Errorf("unknown kernel %q", r.Kernel[0])
	}
	if err := errors.Join(w.input.allocate(r.InputSize), w.output.allocate(r.OutputSize)); err != nil {
		return err
	}
	if _, err := io.ReadFull(w.requests, w.input.bytes); err != nil {
		return err
	}
	if w.call, err = setUp(r.Kernel[1:], w.output.bytes, w.input.bytes, r.N); err != nil {
		return err
	}
	w.call()
	_, err = w.replies.Write(w.output.bytes)
	return err
}

// takeTurn returns the seconds a call in the quickest batch of calls, as the driver does for a peer.
func takeTurn(call func(), turnSeconds, batchSeconds float64) float64 {
	call()
	best := secondsPerCall(call, 1)
	for start := time.Now(); time.Since(start).Seconds() < turnSeconds; {
		best = min(best, secondsPerCall(call, int(math.Ceil(batchSeconds/best))))
	}
	return best
}

func secondsPerCall(call func(), calls int) float64 {
	start := time.Now()
	for range calls {
		call()
	}
	return time.Since(start).Seconds() / float64(calls)
}
