package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/base/spell"
	"github.com/narrowfloat/narrow/internal/model"
)

// A subject is a tensor, with what is known of its scales.
type subject struct {
	*model.Tensor
	global     float32 // 0 if it has none, or a bad one
	broken     bool    // it cannot be decoded, so its elements are searched as they are stored
	zeroScales bool
	isComplex  bool // the Tensor is its real and imaginary parts
}

func (s subject) isActivationScale() bool {
	return s.Stored.Role == model.ActivationScale && !strings.HasSuffix(s.Name, "zero_point")
}

// holdsValues reports whether s is something that a conversion would round.
func (s subject) holdsValues() bool {
	return !s.broken && !s.isComplex && s.Stored.Role != model.ActivationScale
}

// checkValues reads every floating-point tensor.
func (a *auditor) checkValues(ctx context.Context, subjects []subject) error {
	fits := anything
	if a.checksRange() {
		fits = rangeOf(a.Fits)
	}
	views := make([]*model.Tensor, len(subjects))
	for i, s := range subjects {
		if views[i] = s.Untransposed(); s.broken {
			views[i] = s.AsStored()
		}
	}
	type outcome struct {
		tally
		erased hits
		fault  *model.Fault // the first that stopped a chunk from being decoded
	}
	outcomes := make([]outcome, len(subjects))
	err := model.Scan(ctx, a.Runner, "checking", views,
		func(c parallel.Chunk, scratch *parallel.Scratch) (o outcome, err error) {
			s, allowed := subjects[c.Tensor], anything
			if s.isActivationScale() {
				allowed = positive
			} else if s.holdsValues() {
				allowed = fits
			}
			if o.tally, err = search(views[c.Tensor], c, scratch, allowed); err == nil && s.zeroScales && !s.broken {
				o.erased, err = findErased(views[c.Tensor], c, scratch)
			}
			// Only decoding finds what is wrong with the scales of integers.
			if fault, isFault := errors.AsType[*model.Fault](err); isFault {
				return outcome{fault: fault}, nil
			}
			return o, err
		},
		func(c parallel.Chunk, o outcome) {
			outcomes[c.Tensor].add(o.tally)
			outcomes[c.Tensor].erased.add(o.erased)
			outcomes[c.Tensor].fault = cmp.Or(outcomes[c.Tensor].fault, o.fault)
		})
	if err != nil {
		return err
	}
	for i, s := range subjects {
		if fault := outcomes[i].fault; fault != nil {
			a.note(fault.Kind, s.Name, "%s", fault.Message)
		}
		a.noteValues(s, outcomes[i].tally)
		a.noteHits(model.BadScale, s.Name, s.Tensor, outcomes[i].erased, "element", "not zero, but under a scale of zero")
	}
	return nil
}

// findErased finds the elements that a scale of zero wipes out. Over a block of zeros, such a scale does no harm.
func findErased(t *model.Tensor, c parallel.Chunk, scratch *parallel.Scratch) (erased hits, err error) {
	values, err := model.ScanValues[float32](t, c, scratch, 0)
	if err != nil {
		return erased, err
	}
	elements, err := model.ScanValues[float32](t.AsStored(), c, scratch, 1)
	for i, x := range values {
		if x == 0 && elements[i] != 0 {
			erased.include(c.Start+int64(i), 0)
		}
	}
	return erased, err
}

func (a *auditor) noteValues(s subject, found tally) {
	if s.isActivationScale() {
		a.noteScales(s.Name, s.Tensor, found, "not positive")
		return
	}
	a.noteHits(NaN, s.Name, s.Tensor, found.nan, "value", "NaN")
	a.noteHits(Inf, s.Name, s.Tensor, found.inf, "value", "Inf")
	if !a.checksRange() || !s.holdsValues() {
		return
	}
	a.noteHits(Range, s.Name, s.Tensor, found.outside, "value", fmt.Sprintf("out of the range of %v", a.Fits))
	peak := spell.Value(s.Format(), found.peak)
	if found.outside.count > 1 && found.peak > a.Fits.Max() {
		a.Findings[len(a.Findings)-1].Message += "; the largest magnitude is " + peak
	}
	if code, _ := a.Fits.Encode(found.peak, narrow.Mode{}); found.peak > 0 && a.Fits.Decode(code) == 0 {
		a.note(Range, s.Name, "every value would be zero in %v; the largest magnitude is %s", a.Fits, peak)
	}
}
