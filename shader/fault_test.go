package shader_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/narrowfloat/narrow/shader"
)

var dataBinding = shader.Binding{Set: 1, Binding: 2}

// play runs a scene of testdata/faults.comp in two workgroups, unless d has more.
func play(ctx context.Context, t *testing.T, scene int, data []uint32, d shader.Dispatch) error {
	d.Groups[0], d.Buffers = max(d.Groups[0], 2), map[shader.Binding][]byte{dataBinding: bytesOf(data...)}
	return load(t, module(t, "faults"), shader.Options{Spec: map[uint32]any{0: scene}}).Run(ctx, d)
}

func lineOf(t *testing.T, comment string) int {
	lines := strings.Split(string(read(t, "testdata/faults.comp")), "\n")
	return 1 + slices.IndexFunc(lines, func(line string) bool { return strings.HasSuffix(line, "// "+comment) })
}

func TestFaults(t *testing.T) {
	for _, c := range []struct {
		scene, words int
		index        int32
		comment      string
		kind         shader.FaultKind
		invocation   uint32 // global
		offset       int64
		message      string
	}{
		{1, 200, 0, "read past", shader.OutOfBounds, 100, 800, `4-byte read at offset 800 of binding 1.2 "Data", which has 800 bytes`},
		{2, 129, 0, "write past", shader.OutOfBounds, 65, 520, `4-byte write at offset 520 of binding 1.2`},
		{2, 0, 0, "write past", shader.OutOfBounds, 0, 0, `which has 0 bytes`},
		{3, 128, -1, "any index", shader.OutOfBounds, 0, -1, `at a negative or huge index in binding 1.2`},
		{3, 128, 1 << 30, "any index", shader.OutOfBounds, 0, -1, `at a negative or huge index`}, // four times this wraps to 0
		{4, 128, 0, "shared past", shader.OutOfBounds, 63, 256, `offset 256 of shared variable "board", which has 256 bytes`},
		{5, 128, 0, "private past", shader.OutOfBounds, 4, 16, `offset 16 of variable "list"`},
		{6, 128, 0, "push past", shader.OutOfBounds, 0, 4, `offset 4 of the block of push constants`},
		{8, 128, 0, "atomic past", shader.OutOfBounds, 127, 512, `atomic access at offset 512`},
		{10, 128, 0, "no barrier", shader.Race, 0, 252, `read at offset 252 of shared variable "board" is not ordered with the write at faults.comp:22 by invocation (63,0,0)`},
		{11, 128, 0, "write after read", shader.Race, 63, 20, `write at offset 20 of shared variable "board" is not ordered with the read`},
		{12, 128, 0, "between workgroups", shader.Race, 64, 0, `by invocation (0,0,0) of workgroup (0,0,0)`},
		{13, 128, 0, "wrong barrier", shader.Race, 0, 128, `by invocation (32,0,0)`},
		{14, 128, 0, "half atomic", shader.Race, 70, 0, `read at offset 0 of binding 1.2`},
		{15, 128, 0, "unset variable", shader.Uninitialized, 9, -1, `the value written at offset 36 of binding 1.2 "Data" depends on "own"`},
		{16, 128, 0, "unset shared", shader.Uninitialized, 0, -1, `a branch depends on "board"`},
		{17, 129, 0, "unset element", shader.Uninitialized, 3, -1, `an address depends on "list"`},
		{18, 128, 0, "divergent", shader.DivergentBarrier, 0, -1, `40 of 64 invocations reach it together, and (40,0,0) is not`},
		{19, 128, 0, "idle partner", shader.Uninitialized, 0, -1, `left undefined at faults.comp:31`},
		{30, 128, 0, "atomic after write", shader.Race, 1, 0, `atomic access at offset 0 of shared variable "board" is not ordered with the write`},
		{31, 128, 0, "atomic after read", shader.Race, 1, 0, `is not ordered with the read`},
		{32, 128, 0, "cleared by one workgroup", shader.Race, 64, 0, `by invocation (0,0,0) of workgroup (0,0,0)`},
		{33, 128, 0, "read after own atomic", shader.Race, 127, 0, `is not ordered with the atomic write`},
		{34, 128, 0, "unset table", shader.Uninitialized, 3, -1, `depends on "list"`},
	} {
		t.Run(c.comment, func(t *testing.T) {
			d := shader.Dispatch{Push: bytesOf(c.index), Check: c.kind != shader.OutOfBounds}
			err := play(t.Context(), t, c.scene, make([]uint32, c.words), d)
			faults, _ := errors.AsType[shader.Faults](err)
			if len(faults) != 1 {
				t.Fatalf("want one fault, not: %v", err)
			}
			f := faults[0]
			if f.Kind != c.kind || f.File != "faults.comp" || f.Line != lineOf(t, c.comment) || f.Offset != c.offset ||
				f.Workgroup[0]*64+f.Invocation[0] != c.invocation || !strings.Contains(f.Message, c.message) {
				t.Errorf("got %v, of kind %s and offset %d; want %+v", f, f.Kind, f.Offset, c)
			}
			if inBuffer := f.Offset >= 0 && strings.Contains(f.Message, "binding"); inBuffer && (f.Binding == nil || *f.Binding != dataBinding) {
				t.Errorf("the binding is %v", f.Binding)
			}
			d.Check, d.Robust = false, true
			must(t, play(t.Context(), t, c.scene, make([]uint32, c.words), d))
		})
	}
}

func TestCheckPassesSoundShaders(t *testing.T) {
	for scene := 20; scene <= 25; scene++ {
		must(t, play(t.Context(), t, scene, make([]uint32, 128), shader.Dispatch{Check: true}))
	}
}

func TestWorkgroupWaitsForAnEarlierOne(t *testing.T) {
	data := make([]uint32, 2)
	must(t, play(t.Context(), t, 24, data, shader.Dispatch{Groups: [3]int{40}, Workers: 2}))
	if data[0] != 40 || data[1] != 200 {
		t.Errorf("got %d", data)
	}
}

func TestRobustAccess(t *testing.T) {
	data := slices.Repeat([]uint32{7}, 128)
	must(t, play(t.Context(), t, 1, data[:110], shader.Dispatch{Robust: true}))
	if want := slices.Concat(slices.Repeat([]uint32{8}, 10), slices.Repeat([]uint32{1}, 100), slices.Repeat([]uint32{7}, 18)); !slices.Equal(data, want) {
		t.Errorf("got %d", data)
	}
}

func TestFaultDoesNotDependOnWorkers(t *testing.T) {
	for workers := range 6 {
		err := play(t.Context(), t, 2, make([]uint32, 100_000), shader.Dispatch{Groups: [3]int{5000}, Workers: workers})
		if err == nil || !strings.Contains(err.Error(), "invocation (16,0,0) of workgroup (781,0,0)") {
			t.Errorf("%d workers: %v", workers, err)
		}
	}
}

func TestContextStopsAShader(t *testing.T) {
	for scene, groups := range map[int][3]int{7: {2}, 0: {1<<31 - 1, 65535, 65535}} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if err := play(ctx, t, scene, make([]uint32, 1), shader.Dispatch{Groups: groups}); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("scene %d: %v", scene, err)
		}
	}
}

func TestBadDispatches(t *testing.T) {
	p := load(t, module(t, "example"), shader.Options{})
	for want, d := range map[string]shader.Dispatch{
		`binding 1 "Result", which has no buffer`: {Groups: [3]int{1}, Buffers: bind(nil)},
		"the limit is 2147483647,65535,65535":     {Groups: [3]int{1, 65536}},
		"-1,1,1 workgroups cannot be run":         {Groups: [3]int{-1}},
		"binding 64.0 is over the limit":          {Buffers: map[shader.Binding][]byte{{Set: 64}: nil}},
		"cannot be negative":                      {Workers: -1},
	} {
		if err := p.Run(t.Context(), d); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
