package pipeline

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"

	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/run"
)

// Simulate returns the model that a plan would write, without writing it. A tensor is converted whenever it is read,
// and only the last few stay in memory. Closing the result frees those.
func Simulate(ctx context.Context, p *plan.Plan, workers int) (*model.Model, error) {
	return simulate(ctx, p, workers, nil)
}

func simulate(ctx context.Context, p *plan.Plan, workers int, c run.Calibration) (*model.Model, error) {
	s := &simulation{Files: p.Model.Files, plan: p}
	s.convert = func(step *convertedStep) error {
		if s.run == nil {
			s.run = run.New(p, run.Options{Runner: parallel.Runner{Workers: workers}, Calibration: c, NoStats: true, ReportsTotalLoss: true})
		}
		return s.run.Write(ctx, p, []int{step.index}, nil, step, parallel.Runner{}.Begin("", 0))
	}
	m, err := p.Preview(func(step int, h model.Header) io.ReaderAt { return simulatedTensor{s, step, h.Name} })
	if err != nil {
		return nil, err
	}
	m.Path, m.Files = p.Model.Path, s
	// A sweep gives its layout to plain formats too, and then that has nothing to declare.
	if !m.IsQuantized() && layout.Declared(m.Quantization) == nil {
		m.Quantization = nil
	}
	return m, nil
}

type simulation struct {
	model.Files
	plan    *plan.Plan
	convert func(*convertedStep) error

	mu     sync.Mutex
	run    *run.Run
	recent []*convertedStep
}

// Close frees the memory. The files are the input's.
func (s *simulation) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.run, s.recent = nil, nil
	return nil
}

// A convertedStep is a run's sink in memory.
type convertedStep struct {
	index   int
	tensors map[string]memory
}

type memory []byte

func (m memory) WriteAt(data []byte, offset int64) (int, error) { return copy(m[offset:], data), nil }

func (c *convertedStep) Data(name string) (io.WriterAt, error) { return c.tensors[name], nil }

func (s *simulation) step(index int) (*convertedStep, error) {
	// An expert's three layers may lie in three stacks, which are read in turn for every expert.
	const kept = 3
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.recent, func(c *convertedStep) bool { return c.index == index }); i >= 0 {
		return s.recent[i], nil
	}
	step := &convertedStep{index, map[string]memory{}}
	for _, h := range s.plan.Headers(s.plan.Steps[index]) {
		step.tensors[h.Name] = make(memory, h.Size())
	}
	if err := s.convert(step); err != nil {
		return nil, err
	}
	s.recent = append([]*convertedStep{step}, s.recent[:min(len(s.recent), kept-1)]...)
	return step, nil
}

type simulatedTensor struct {
	*simulation
	index int
	name  string
}

func (t simulatedTensor) ReadAt(data []byte, offset int64) (int, error) {
	step, err := t.step(t.index)
	if err != nil {
		return 0, err
	}
	return bytes.NewReader(step.tensors[t.name]).ReadAt(data, offset)
}
