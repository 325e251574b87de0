package binding

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/source"
	"github.com/narrowfloat/narrow/internal/model/store"
	"github.com/narrowfloat/narrow/internal/ui/report"
)

// A Job is long work for Python, which asks how far it has come and may stop it. Go never calls back, so
// Ctrl-C and progress bars stay in the interpreter's own thread. Requests are JSON, and results are those of --json.
type Job struct {
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}

	arrays   []*Array // those that the work has yet to take
	opener   source.Opener
	inputs   []*model.Model
	releases []func() // of the inputs
	warnings []warning.Warning
	extra    map[string]any // what Python needs besides the command's result

	mu       sync.Mutex
	progress progress
	note     string // for the user to read while the work goes on

	reply []byte // with err, set before done is closed
	err   error
}

// A result is what the command would print.
type result interface {
	Text(report.Style) string
	Document() any
}

// document is a result that has no text.
type document struct{ value any }

func (document) Text(report.Style) string { return "" }
func (d document) Document() any          { return d.value }

// common is in every request that runs on several threads.
type common struct {
	Threads uint16 `json:"threads"`
}

// A path is bytes, which JSON holds in base64, since a file's name need not be UTF-8.
type path []byte

var jobs = map[string]func(*Job, []byte) (result, error){
	"check":    taking(checkJob),
	"compare":  taking(compareJob),
	"convert":  taking(convertJob),
	"dispatch": taking(runShaderJob),
	"shader":   taking(loadShaderJob),
	"matmul":   taking(matmulJob),
	"open":     taking(openJob),
	"read":     taking(readJob),
	"score":    taking(scoreJob),
	"sweep":    taking(sweepJob),
}

// taking decodes the request of a kind of job.
func taking[R any](work func(*Job, R) (result, error)) func(*Job, []byte) (result, error) {
	return func(j *Job, text []byte) (result, error) {
		var request R
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&request); err != nil {
			return nil, inPythonsTerms(err)
		}
		return work(j, request)
	}
}

// inPythonsTerms names the argument whose value was of the wrong kind, and not Go's structs.
func inPythonsTerms(err error) error {
	if wrong, ok := err.(*json.UnmarshalTypeError); ok { //nolint:errorlint // One that is wrapped has been explained.
		return fmt.Errorf("%s cannot be this %s", wrong.Field[bytes.LastIndexByte([]byte(wrong.Field), '.')+1:], wrong.Value)
	}
	return err
}

// Start starts a job. The memory of the arrays is in use until its handle is closed.
func Start(kind string, request []byte, arrays []*Array) (Handle, error) {
	work := jobs[kind]
	if work == nil {
		return 0, fmt.Errorf("unknown job %q", kind)
	}
	j := &Job{arrays: arrays, done: make(chan struct{})}
	j.ctx, j.cancel = context.WithCancel(context.Background())
	go func() {
		defer close(j.done)
		j.err = Guard(func() error {
			defer j.closeInputs()
			r, err := work(j, request)
			if err = cmp.Or(j.unchanged(), err); err != nil {
				return err
			}
			return j.finish(r)
		})
	}()
	return newHandle(j), nil
}

func (j *Job) finish(r result) (err error) {
	var text bytes.Buffer
	if err := report.JSON(&text, r.Document(), j.warnings); err != nil {
		return err
	}
	j.reply, err = json.Marshal(map[string]any{
		"text": r.Text(report.Style{}), "json": json.RawMessage(text.Bytes()), "extra": j.extra,
		"warnings": append([]warning.Warning{}, j.warnings...),
	})
	return err
}

// Wait returns the "text", "json", "extra" and "warnings" of a job's result or, if there is none in time, its "progress" and "note".
func Wait(h Handle, most time.Duration) ([]byte, error) {
	j, err := valueOf[*Job](h, "job")
	if err != nil {
		return nil, err
	}
	select {
	case <-j.done:
		return j.reply, j.err
	case <-time.After(most):
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return json.Marshal(map[string]any{"progress": j.progress, "note": j.note})
}

// Close stops the work, and returns once that has cleaned up and uses no array.
func (j *Job) Close() error {
	j.cancel()
	<-j.done
	return nil
}

func (j *Job) nextArray() *Array {
	a := j.arrays[0]
	j.arrays = j.arrays[1:]
	return a
}

// open opens an input, which is closed as the job ends.
func (j *Job) open(p path, o store.OpenOptions) (*model.Model, error) {
	m, err := j.opener.Open(j.ctx, string(p), o)
	if err == nil {
		j.own(m, warning.Each(warning.Input, m.Warnings...))
	}
	return m, err
}

func (j *Job) own(m *model.Model, warnings []warning.Warning) {
	j.inputs, j.warnings = append(j.inputs, m), append(j.warnings, warnings...)
	release := sync.OnceFunc(func() { _ = m.Close() }) // it was only read
	j.releases = append(j.releases, release)
	// Closing ends a long read, such as one from the Hub.
	context.AfterFunc(j.ctx, release)
}

func (j *Job) unchanged() (err error) {
	for _, m := range j.inputs {
		err = cmp.Or(err, m.Unchanged())
	}
	return err
}

func (j *Job) closeInputs() {
	for _, release := range j.releases {
		release()
	}
}

type progress struct {
	Activity string `json:"activity"`
	Done     int64  `json:"done"`
	Total    int64  `json:"total"`
}

func (j *Job) runner(threads uint16) parallel.Runner {
	return parallel.Runner{Workers: int(threads), Progress: meter{j}}
}

func (j *Job) setProgress(activity string, done, total int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.progress = progress{activity, done, total}
}

func (j *Job) setNote(text string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.note = text
}

// A meter records the progress of a pass in its job.
type meter struct{ *Job }

func (m meter) Start(activity string, total int64)      { m.setProgress(activity, 0, total) }
func (m meter) StartSteps(activity string, total int64) { m.setProgress(activity, 0, total) }
func (meter) Finish()                                   {}

func (m meter) Advance(amount int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.progress.Done += amount
}
