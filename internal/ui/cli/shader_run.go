package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/ui/report"
	"github.com/narrowfloat/narrow/shader"
)

type shaderRun struct {
	source   shaderFlags
	options  shader.Options
	dispatch shader.Dispatch
	buffers  shaderBuffers
	push     pushFlags
	log      shader.Log
	workers  uint
	timeout  time.Duration
}

func newShaderRun() *cobra.Command {
	c := &shaderRun{push: pushFlags{byName: map[string]any{}}}
	cmd := &cobra.Command{
		Use:   "run IN --groups X[,Y,Z]",
		Short: "Run a compute shader on the CPU",
		Long: `Run a Vulkan compute shader on the CPU, with the same results on every machine.
IN is a SPIR-V module, or GLSL source, which is compiled first.

A BINDING is a name that info lists or [SET.]NUMBER, followed by [INDEX] for one
of an array of buffers. Several, joined by commas, share one buffer.
--in binds a tensor, the bytes of a .bin file, or a table of text, which is
rounded to the buffer's type. --out saves a buffer. If its binding has an --in,
it starts with that tensor's values, type and shape. Otherwise it starts as
zeros, of the shader's type or of TYPE: a float format, i8 to i64, or u8 to u64.

A tensor is never converted. A buffer of floats takes that format, bytes, or
unsigned integers of the same width. One of integers or of mixed structures
takes anything, since it may hold packed data.

An image's shape is [layers or depth, height, width, channels], less the axes
that it lacks. Its type is that of a channel, such as u8 for rgba8, or one u32
for a packed texel. A texture takes its format from its tensor; read as floats,
8- and 16-bit integers are normalized.

--push sets push constants and members of uniform blocks, and must set all that
the shader reads: n=4,scale=1,2,3,4,lights[1].power=2. Values with no name go to
the push constants in order, skipping padding, and may follow TYPE:, as in
u32:4,f32:0.5. A buffer reference takes address:BINDING. --spec also sets a
workgroup's size, as in local_size_x=64.

The exit status is 1, and nothing is written, if the shader goes out of bounds,
hits a --trap, fails --check or runs out of time. --check reports the first
finding of each kind on each line, up to 20. The JSON has ok, seconds,
timed_out, outputs, faults and log.`,
		Example: `  # Add an offset to 512 floats, and round them to FP8.
  narrow convert examples/silero-vad.safetensors x.safetensors --to f32
  narrow shader run shader/testdata/example.comp --groups 8 --push offset=0.3 \
    --in x=x.safetensors#decoder.rnn.bias_ih --out y=y.safetensors:512`,
		Args: arguments(1, "IN"),
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	addParsedFlag(cmd, &c.dispatch.Groups, "groups", "run `X[,Y,Z]` workgroups", parseGroups)
	flags.Var(parsedValue(c.buffers.addInput), "in", "bind a buffer: `BINDING=FILE`[#TENSOR]")
	flags.Var(parsedValue(c.buffers.addOutput), "out", "save a buffer: `BINDING=FILE`[[:TYPE]:SHAPE]")
	flags.Var(parsedValue(c.push.add), "push", "set constants: a `LIST` of [NAME=]VALUE")
	addSpecFlag(cmd, &c.options)
	flags.IntVar(&c.options.SubgroupSize, "subgroup-size", 32, "put `N` invocations in a subgroup")
	addAccumulateFlag(cmd, &c.options.Accumulate, "sum cooperative matrices by `MODE`")
	flags.StringVar(&c.options.Entry, "entry", "", "the `NAME` of the entry point, if there are several")
	flags.BoolVar(&c.dispatch.Robust, "robust", false, "read 0 out of bounds, and drop writes there")
	flags.BoolVar(&c.dispatch.Check, "check", false, "find races, uninitialised reads, divergent\nbarriers, and what differs between devices")
	addParsedFlag(cmd, &c.dispatch.Trap, "trap", "stop at the first operation that makes one of a\n`LIST`: nan, inf, overflow", shader.ParseTraps, "nan", "inf", "overflow")
	addParsedFlag(cmd, &c.dispatch.Trace, "trace", "show the statements of the invocation whose\nglobal id is `X[,Y,Z]`", parseInvocation)
	flags.IntVar(&c.log.Limit, "max-lines", 10_000, "print at most `N` lines of a trace and of\ndebugPrintfEXT")
	flags.DurationVar(&c.timeout, "timeout", 10*time.Minute, "stop after `TIME`; 0 for never")
	flags.UintVarP(&c.workers, "jobs", "j", 0, "use up to `N` threads (default, or 0: one a core)")
	flags.BoolVar(&c.buffers.force, "force", false, "replace files that exist")
	c.source.add(cmd)
	c.source.glsl.Lines = true
	addJSONFlag(cmd)
	return cmd
}

func parseGroups(text string) (groups [3]int, err error) {
	sizes, err := parseShape(text)
	if err != nil || len(sizes) < 1 || len(sizes) > len(groups) {
		return groups, errors.New("want one to three counts, such as 16,4")
	}
	for axis, n := range sizes {
		if n < 1 || n >= 1<<31 {
			return groups, fmt.Errorf("a count of workgroups is from 1 to %d", 1<<31-1)
		}
		groups[axis] = int(n)
	}
	return groups, nil
}

func parseInvocation(text string) (*[3]uint32, error) {
	var id [3]uint32
	for axis, part := range strings.Split(text, ",") {
		n, err := strconv.ParseUint(strings.TrimSpace(part), 10, 32)
		if err != nil || axis == len(id) {
			return nil, errors.New("want one to three coordinates, such as 70,2")
		}
		id[axis] = uint32(n)
	}
	return &id, nil
}

var errShaderTimeout = errors.New("the shader ran out of time; --timeout allows more")

func (c *shaderRun) run(cmd *cobra.Command, args []string) error {
	switch {
	case c.dispatch.Groups[0] == 0:
		return usageError(cmd, errors.New("--groups is needed, to say how many workgroups to run"))
	case c.timeout < 0:
		return usageError(cmd, errors.New("--timeout cannot be negative"))
	case c.log.Limit < 1:
		return usageError(cmd, errors.New("--max-lines must be at least 1"))
	case c.options.SubgroupSize == 0:
		return usageError(cmd, errors.New("--subgroup-size cannot be 0"))
	}
	data, err := c.source.read(cmd, args[0])
	if err != nil {
		return err
	}
	program, err := shader.Load(data, c.options)
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	result, err := c.execute(cmd, program, args[0])
	if err != nil {
		return err
	}
	if c.log.Truncated {
		printWarnings(cmd, warning.Each(warning.Shader, fmt.Sprintf("only the first %d lines are shown; --max-lines allows more", c.log.Limit)))
	}
	err = printResult(cmd, result)
	for _, problem := range result.problems {
		fmt.Fprintln(cmd.ErrOrStderr(), report.StyleOf(cmd.ErrOrStderr()).Error("narrow:"), report.Escape(problem))
	}
	if err != nil || result.OK {
		return err
	}
	return errCheckFailed
}

// execute runs the shader and, if nothing is wrong with it, saves its outputs.
func (c *shaderRun) execute(cmd *cobra.Command, program *shader.Program, path string) (r shaderResult, err error) {
	ctx, release := catchSignals(cmd.Context())
	defer release()
	defer c.buffers.discard()
	if c.dispatch.Push, err = program.PushInOrder(c.push.inOrder...); err != nil {
		return r, fmt.Errorf("--push: %w", err)
	}
	c.dispatch.Values, c.dispatch.Log = c.push.byName, &c.log
	if c.dispatch.Tensors, err = c.buffers.open(cmd, program, append([]string{path}, c.source.included...)); err != nil {
		return r, err
	}
	printWarnings(cmd, warning.Each(warning.Shader, c.buffers.doubts(program)...))
	if c.timeout > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, c.timeout, errShaderTimeout)
		defer cancel()
	}
	c.dispatch.Workers = int(min(c.workers, 1<<10))
	start := time.Now()
	err = program.Run(ctx, c.dispatch)
	r = shaderResult{OK: err == nil, Seconds: time.Since(start).Seconds(), TimedOut: errors.Is(err, errShaderTimeout),
		Outputs: []shaderOutput{}, Faults: []shaderFault{}, Log: append([]shader.Line{}, c.log.Lines...), sources: c.source.texts}
	if err == nil {
		r.Outputs, err = c.buffers.save()
		return r, err
	}
	faults, faulted := errors.AsType[shader.Faults](err)
	if _, interrupted := errors.AsType[interruption](err); interrupted || !faulted && !r.TimedOut {
		return r, fmt.Errorf("%s: %w", path, err)
	}
	for _, f := range faults {
		r.Faults = append(r.Faults, shaderFault{f.Kind, f.Message, f.Word, f.File, f.Line, f.Workgroup, f.Invocation, "", f.Offset})
		if f.Binding != nil {
			r.Faults[len(r.Faults)-1].Binding = f.Binding.String()
		}
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		if !strings.HasPrefix(line, path+":") { // as a line of the source itself does
			line = path + ": " + line
		}
		r.problems = append(r.problems, line)
	}
	return r, nil
}

type shaderResult struct {
	OK       bool           `json:"ok"`
	Seconds  float64        `json:"seconds"`
	TimedOut bool           `json:"timed_out"`
	Outputs  []shaderOutput `json:"outputs"`
	Faults   []shaderFault  `json:"faults"`
	Log      []shader.Line  `json:"log"`

	sources  map[string][]byte
	problems []string
}

type shaderOutput struct {
	Binding string  `json:"binding"`
	Path    string  `json:"path"`
	DType   string  `json:"dtype"`
	Shape   []int64 `json:"shape"`
}

type shaderFault struct {
	Kind       shader.FaultKind `json:"kind"`
	Message    string           `json:"message"`
	Word       int              `json:"word"`
	File       string           `json:"file,omitempty"`
	Line       int              `json:"line,omitempty"`
	Workgroup  [3]uint32        `json:"workgroup"`
	Invocation [3]uint32        `json:"invocation"`
	Binding    string           `json:"binding,omitempty"`
	Offset     int64            `json:"offset"`
}

func (r shaderResult) Document() any { return r }

func (r shaderResult) Text(report.Style) string {
	text := logText(r.Log, r.sources)
	switch {
	case !r.OK:
		return text
	case r.Seconds >= 0.999:
		text += fmt.Sprintf("ran in %.1f s\n", r.Seconds)
	default:
		text += fmt.Sprintf("ran in %.3g ms\n", 1000*r.Seconds)
	}
	for _, o := range r.Outputs {
		text += fmt.Sprintf("wrote binding %s to %s: %s %v\n", o.Binding, report.Escape(o.Path), o.DType, o.Shape)
	}
	return text
}
