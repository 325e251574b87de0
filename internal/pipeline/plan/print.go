package plan

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"github.com/narrowfloat/narrow/internal/model/config"
)

// String returns a line of settings, and then a line for each step. It has all that decides the output's bytes.
func (p *Plan) String() string {
	var text strings.Builder
	p.print(&text)
	return text.String()
}

func (p *Plan) print(w io.Writer) {
	r := &p.Recipe
	fmt.Fprintf(w, "to %v, rounding %v, seed %d, overflow %v", r.To, r.Rounding, r.Seed, r.Overflow)
	if r.Layout != nil {
		fmt.Fprint(w, ", layout ", r.Layout)
	}
	if name := config.DTypeName(r.Form.DType); name != "" {
		fmt.Fprint(w, ", dtype ", name)
	}
	if r.MinSNR != nil {
		fmt.Fprint(w, ", min-snr ", *r.MinSNR)
	}
	if names := r.For.Names(); names != nil {
		fmt.Fprint(w, ", for ", strings.Join(names, ","))
	}
	if r.Form.PowerOfTwoBlocks {
		fmt.Fprint(w, ", block scales that are powers of two")
	}
	if r.printStudy(w); r.HasInputScales() {
		fmt.Fprint(w, ", input scales")
	}
	fmt.Fprintln(w)
	for _, s := range p.Steps {
		fmt.Fprintf(w, "%q %s %v: %v", s.Tensor.Name, s.Tensor.DType(), s.Tensor.Shape, s.Action)
		if s.Target != (Target{}) {
			fmt.Fprint(w, " to ", s.Target)
		}
		if s.IsQuantizing() {
			fmt.Fprint(w, " by ", s.Arrangement)
		}
		if p.HasUnitGlobalScale(s) {
			fmt.Fprint(w, " with a global scale of 1")
		}
		if s.Renamed {
			fmt.Fprint(w, " under new names")
		}
		if s.Reason != "" {
			fmt.Fprintf(w, " (%s)", s.Reason)
		}
		fmt.Fprintln(w)
	}
}

// Digest identifies the plan that Make returned. Those that Keep makes from it have the same, since they follow
// from it and the data. Runs may share their work only if their digests and their inputs are equal.
func (p *Plan) Digest() string { return p.digest() }

func (p *Plan) computeDigest() string {
	hash := sha256.New()
	text := bufio.NewWriter(hash)
	p.print(text)
	_ = text.Flush() // a hash takes anything
	return hex.EncodeToString(hash.Sum(nil))
}
