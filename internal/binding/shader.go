package binding

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/ui/report"
	"github.com/narrowfloat/narrow/matmul"
	"github.com/narrowfloat/narrow/shader"
)

// A ShaderSource is GLSL or SPIR-V, with all that is fixed as it is loaded.
type ShaderSource struct {
	Code         []byte            `json:"code"`
	Path         path              `json:"path"`
	Defines      map[string]string `json:"defines"`
	Spec         map[string]string `json:"spec"` // by name or by id
	Entry        string            `json:"entry"`
	SubgroupSize int               `json:"subgroup_size"`
	Accumulate   string            `json:"accumulate"`
}

var spirvMagic = [][]byte{{0x03, 0x02, 0x23, 0x07}, {0x07, 0x23, 0x02, 0x03}}

// Load returns the handle of a program.
func (s ShaderSource) Load() (Handle, error) {
	program, _, err := s.load()
	if err != nil {
		return 0, err
	}
	return newHandle(program), nil
}

func (s ShaderSource) load() (*shader.Program, shader.Diagnostics, error) {
	o := shader.Options{
		Entry: s.Entry, SubgroupSize: s.SubgroupSize, Accumulate: matmul.Accumulation(s.Accumulate),
		Spec: map[uint32]any{}, SpecByName: map[string]any{},
	}
	for key, value := range s.Spec {
		if id, err := strconv.ParseUint(key, 10, 32); err == nil {
			o.Spec[uint32(id)] = value
		} else {
			o.SpecByName[key] = value
		}
	}
	if bytes.HasPrefix(s.Code, spirvMagic[0]) || bytes.HasPrefix(s.Code, spirvMagic[1]) {
		program, err := shader.Load(s.Code, o)
		return program, nil, err
	}
	return shader.Compile(shader.Source{Name: cmp.Or(string(s.Path), "shader"), Text: s.Code, Defines: s.Defines}, o)
}

func loadShaderJob(j *Job, s ShaderSource) (result, error) {
	program, diagnostics, err := s.load()
	if err != nil {
		return nil, err
	}
	for _, d := range diagnostics {
		j.warnings = append(j.warnings, warning.Each(warning.Shader, d.String())...)
	}
	j.extra = map[string]any{"handle": newHandle(program)}
	return document{program.Info()}, nil
}

// A Dispatch is one run of a shader.
type Dispatch struct {
	Shader  Handle            `json:"handle"`
	Groups  [3]uint32         `json:"groups"`
	Names   []string          `json:"names"` // of the bindings, one for each array
	Values  map[string]string `json:"values"`
	Threads int               `json:"threads"`
	Check   bool              `json:"check"`
	Robust  bool              `json:"robust"`
	Trap    string            `json:"trap"`
	Trace   *[3]uint32        `json:"trace"`
	Timeout float64           `json:"timeout"` // in seconds; 0 is none
}

var errTimeout = kindError{errors.New("the shader ran out of time"), Fault}

// Run runs the shader on the memory of the arrays. It returns the lines of debugPrintfEXT and of a trace, even with an error.
func (d Dispatch) Run(ctx context.Context, arrays []*Array) (log string, err error) {
	program, err := valueOf[*shader.Program](d.Shader, "shader")
	if err != nil {
		return "", err
	}
	dispatch, err := d.on(arrays)
	if err != nil {
		return "", err
	}
	const longest = 1e9 // seconds, which a Duration holds
	if !(d.Timeout >= 0) {
		return "", fmt.Errorf("the timeout is %g; want seconds, or 0 for none", d.Timeout)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(min(cmp.Or(d.Timeout, longest), longest)*float64(time.Second)), errTimeout)
	defer cancel()
	err = program.Run(ctx, dispatch)
	var text strings.Builder
	for _, line := range dispatch.Log.Lines {
		fmt.Fprintln(&text, report.Escape(line.String()))
	}
	if dispatch.Log.Truncated {
		fmt.Fprintf(&text, "only the first %d lines are shown\n", len(dispatch.Log.Lines))
	}
	return text.String(), err
}

func (d Dispatch) on(arrays []*Array) (to shader.Dispatch, err error) {
	to = shader.Dispatch{
		Workers: min(d.Threads, 1<<10), Check: d.Check, Robust: d.Robust, Trace: d.Trace, Log: new(shader.Log), Values: map[string]any{},
	}
	for axis, n := range d.Groups {
		if to.Groups[axis] = int(n); n > math.MaxInt32 {
			return to, fmt.Errorf("a count of workgroups is at most %d", math.MaxInt32)
		}
	}
	for name, value := range d.Values {
		to.Values[name] = value
	}
	if d.Trap != "" {
		if to.Trap, err = shader.ParseTraps(d.Trap); err != nil {
			return to, err
		}
	}
	to.Tensors, err = tensorsOf(d.Names, arrays)
	return to, err
}

func tensorsOf(names []string, arrays []*Array) (map[string]shader.Tensor, error) {
	tensors := map[string]shader.Tensor{}
	for i, name := range names {
		values, err := arrays[i].plain(name)
		switch _, again := tensors[name]; {
		case err != nil:
			return nil, err
		case again:
			return nil, fmt.Errorf("%s is bound twice", name)
		case strings.HasSuffix(arrays[i].Type, byteEach) && values.Width() < 8:
			return nil, fmt.Errorf("%s has a byte for each %v, but a shader takes them packed; bind the bytes as u8", name, values.Type)
		}
		tensors[name] = shader.Tensor{DType: values.String(), Shape: arrays[i].Shape, Data: values.bytes}
	}
	return tensors, nil
}

func runShaderJob(j *Job, d Dispatch) (result, error) {
	log, err := d.Run(j.ctx, j.arrays)
	if err != nil && log != "" {
		err = fmt.Errorf("%w\n\nThe shader had printed:\n%s", err, strings.TrimSuffix(log, "\n"))
	}
	return document{log}, err
}
