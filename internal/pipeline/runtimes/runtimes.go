// Package runtimes knows what the programs that run models make of a checkpoint: whether each loads it, fails to,
// or loads it and computes garbage.
//
// Each is a [Runtime] in a file of its own, with the version that it was checked against. It judges a [Subject] by its
// headers and its config, so the same code serves a checkpoint that exists and one that is only planned.
package runtimes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// A Status is what a runtime does with a model, as JSON spells it.
type Status string

// The statuses.
const (
	Loads   Status = "loads"   // and computes what the decoded weights would
	Fails   Status = "fails"   // with an error, at loading or at the first input
	Wrong   Status = "wrong"   // it loads, and computes something else
	Unknown Status = "unknown" // narrow does not know the architecture in this runtime
)

// A Verdict is what one runtime does with a model.
type Verdict struct {
	Runtime string
	Status  Status
	// Why is a clause that can follow "fails in vllm: ". For Loads it is "", or something worth knowing.
	Why string
}

// A Runtime is one program that runs models.
type Runtime struct {
	Name    string // as --for spells it
	Version string // that the rest was checked against
	// Reads says what it takes, for someone who offers it something else: "a model directory".
	Reads string
	// order places it among the others in lists.
	order int

	// concerns reports whether a subject is of the kind that the runtime reads. If not, it gives no verdict.
	concerns func(*Subject) bool
	// judge is called only for a subject that concerns it.
	judge func(*Subject) (Status, string)
	// needs returns the form in which the runtime would load the output of a request. It may be nil.
	needs func(*Request) Form
}

var all []*Runtime

// register adds a runtime. Each file calls it as the program starts.
func register(r *Runtime) *Runtime {
	all = append(all, r)
	slices.SortFunc(all, func(a, b *Runtime) int { return cmp.Compare(a.order, b.order) })
	return r
}

// All returns every runtime.
func All() []*Runtime { return slices.Clone(all) }

// None is the word for no runtime: write what was asked, wherever it loads.
const None = "none"

// Names lists the words that [ParseChoice] takes.
func Names() (names []string) {
	for _, r := range all {
		names = append(names, r.Name)
	}
	return append(names, None)
}

// A Choice says which runtimes a model is meant for. The zero Choice is for whichever its users may have.
type Choice struct {
	Runtimes []*Runtime
	IsNone   bool
}

// ParseChoice takes the names of runtimes, in any case, or None alone.
func ParseChoice(names []string) (c Choice, err error) {
	for _, name := range names {
		name = strings.ToLower(strings.TrimSpace(name))
		switch i := slices.IndexFunc(all, func(r *Runtime) bool { return r.Name == name }); {
		case name == None:
			c.IsNone = true
		case i < 0:
			return c, fmt.Errorf("unknown runtime %.40q; want %s", name, english.WordSeries(Names(), "or"))
		case !slices.Contains(c.Runtimes, all[i]):
			c.Runtimes = append(c.Runtimes, all[i])
		}
	}
	if c.IsNone && len(c.Runtimes) > 0 {
		return c, fmt.Errorf("%s cannot go with %s", None, c.Runtimes[0].Name)
	}
	slices.SortFunc(c.Runtimes, func(a, b *Runtime) int { return cmp.Compare(a.order, b.order) })
	return c, nil
}

// Names is the inverse of [ParseChoice].
func (c Choice) Names() (names []string) {
	if c.IsNone {
		return []string{None}
	}
	for _, r := range c.Runtimes {
		names = append(names, r.Name)
	}
	return names
}

// Verdicts has one for each runtime that a subject concerns. A bare file of tensors has none.
type Verdicts []Verdict

// Judge returns the verdicts on a subject. A runtime that was chosen, but reads no such thing, fails.
func Judge(s *Subject) (verdicts Verdicts) {
	for _, r := range all {
		switch {
		case r.mayRun(s) && r.concerns(s):
			status, why := r.judge(s)
			if status == Loads && s.IsDirectory() && s.Metadata()["format"] == "mlx" {
				status, why = Unknown, "it comes from MLX, which renames, stacks and alters the tensors of some models"
			}
			verdicts = append(verdicts, Verdict{r.Name, status, why})
		case s.isFor(r.Name):
			verdicts = append(verdicts, Verdict{r.Name, Fails, "it reads only " + r.Reads})
		}
	}
	return verdicts
}

// With returns the verdicts of one status.
func (vs Verdicts) With(status Status) Verdicts {
	return slices.DeleteFunc(slices.Clone(vs), func(v Verdict) bool { return v.Status != status })
}

// Objections returns the verdicts that stand in the way of writing a model. With no choice of runtimes, those are any
// that would compute garbage, or else all that fail, if none loads it and the first is among them. That one knows most
// architectures, so the others' not knowing this one gives no hope. An architecture that is unknown is never in the way.
func (vs Verdicts) Objections(c Choice) Verdicts {
	bad := slices.Concat(vs.With(Wrong), vs.With(Fails))
	switch {
	case c.IsNone:
		return nil
	case len(c.Runtimes) > 0:
		return slices.DeleteFunc(bad, func(v Verdict) bool { return !slices.Contains(c.Names(), v.Runtime) })
	case len(bad) == len(vs), len(vs.With(Loads)) == 0 && vs[0].Status == Fails:
		return bad
	}
	return vs.With(Wrong)
}

// String gives a clause such as "vllm fails to load it: …".
func (v Verdict) String() string {
	text := v.Runtime + map[Status]string{
		Loads: " loads it", Fails: " fails to run it", Wrong: " loads it and computes garbage", Unknown: " may or may not load it",
	}[v.Status]
	if v.Why != "" {
		text += ": " + v.Why
	}
	return text
}
