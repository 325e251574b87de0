package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/base/warning"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/numeric/stats"
)

// An Action is what becomes of a tensor, in the word that reports use.
type Action string

// Each but Converted comes with a Reason.
const (
	Converted Action = "converted"
	Copied    Action = "copied"
	// Decoded is for a scaled tensor that a scheme leaves alone, in a directory: the config declares one scheme.
	// It is also for one that leaves GGUF or ONNX, outside which its layout means nothing.
	Decoded Action = "decoded"
	Dropped Action = "dropped"
)

// A Reason says why a tensor is not converted.
type Reason string

// The reasons for any target, in the words that reports use.
const (
	Skipped         Reason = "matched by --skip"
	NotSelected     Reason = "not matched by --only"
	NotFloat        Reason = "not floating-point"
	SameFormat      Reason = "already in the target format"
	BelowMinSNR     Reason = "would fall below --min-snr"
	NotScaled       Reason = "not quantized"
	ActivationScale Reason = "an activation scale"
)

// A Step is what a job does with one tensor.
type Step struct {
	Tensor   *layout.Tensor
	Action   Action
	Reason   Reason
	To       string // the name of the type or scheme that it ends in
	BytesOut int64
	// Figures are those of the conversion. If the reason is BelowMinSNR or Fused, that was only tried.
	Figures

	format   narrow.Format // that it is written in, unless it is copied or has matrices
	matrices []Matrix
	unit     string
	measured bool  // Figures are complete
	credited int64 // bytes of it that the progress bar has been told of
}

// Figures are what was found in a tensor, or in a chunk of one.
type Figures struct {
	Loss       stats.Loss
	Magnitudes stats.Histogram
	Vanished   int64 // the part of the underflow that a global scale would have spared; see beyondScales
}

// Converted reports whether the tensor goes to the target.
func (s *Step) Converted() bool { return s.Action == Converted }

// BytesIn returns the size of the tensor in the input, with its scales.
func (s *Step) BytesIn() int64 { return s.Tensor.StoredSize() }

func (s *Step) isQuantizedInput() bool { return s.Tensor.Scaled != nil || s.Tensor.Refusal != nil }

func bytesIn(steps []*Step) (total int64) {
	for _, s := range steps {
		total += s.BytesIn()
	}
	return total
}

// plan decides from the headers alone what to do with each tensor.
func (j *job) plan() error {
	j.denseFormat = declaredFormat(j.model.Config)
	if j.isFromHost() {
		j.denseFormat = f32 // no config says what else would do
	}
	if err := j.pickHost(); err != nil {
		return err
	}
	if j.host != nil {
		err := j.planHost()
		j.settle()
		return err
	}
	choose := j.planFormat
	if j.Target.IsScheme() {
		choose = j.planScheme
	}
	// A config that cannot be rewritten is fatal too, unless the patterns keep what it describes.
	if err := j.model.Refusal(); err != nil && (j.Target.IsScheme() && j.toDirectory || len(j.Only)+len(j.Skip) == 0) {
		return j.explainRefusal(err)
	}
	if err := choose(); err != nil {
		return j.explainRefusal(err)
	}
	j.extract()
	j.settle()
	return cmp.Or(j.checkNames(), j.checkLoneShard())
}

// extract narrows the job to the one tensor that --only selects, if the output has room for no more.
func (j *job) extract() {
	selected := slices.DeleteFunc(slices.Clone(j.steps), func(s *Step) bool { return s.Reason == NotSelected || s.Reason == Skipped })
	if len(j.Only) > 0 && len(selected) == 1 && canHold(j.Output, "a") && !canHold(j.Output, "a", "b") {
		j.steps = selected
	}
}

// explainRefusal adds a way past a tensor that cannot be decoded, if there is one.
func (j *job) explainRefusal(err error) error {
	fault, ok := errors.AsType[*layout.Fault](err)
	if !ok || fault.Tensor == "" || j.Target.IsScheme() && j.toDirectory {
		return err
	}
	if j.model.GGUF != nil {
		return fmt.Errorf("%w; a .gguf output copies it, and so does --skip, as bytes", err)
	}
	if t := j.model.Tensor(fault.Tensor); t != nil && t.Stored.Opaque != "" {
		return fmt.Errorf("%w; --skip copies it as bytes", err)
	}
	return fmt.Errorf("%w; --skip on it and its scales copies them as they are", err)
}

func (j *job) planFormat() error {
	reasons, err := j.in.filter(j.Only, j.Skip)
	if err != nil {
		return err
	}
	dequantizes := false
	for i, t := range j.model.Tensors {
		dequantizes = dequantizes || t.Scaled != nil && reasons[i] == ""
	}
	for i, t := range j.model.Tensors {
		s := &Step{Tensor: t, Action: Converted, To: j.Target.String(), format: j.Target.Format}
		switch {
		case reasons[i] != "":
			j.keep(s, reasons[i])
		case t.Scaled != nil:
		case !t.Stored.IsFloat():
			j.keep(s, NotFloat)
		case t.Format() == j.Target.Format:
			j.keep(s, SameFormat)
		case dequantizes && len(j.Only) == 0:
			j.keep(s, NotScaled)
		}
		j.steps = append(j.steps, s)
	}
	return nil
}

func (j *job) planScheme() error {
	choices, warnings, err := chooseTensors(j.in, selection{j.Target.Scheme, j.Layout, j.Only, j.Skip})
	j.warnings = append(j.warnings, warning.Each(warning.Loader, warnings...)...)
	for _, c := range choices {
		s := &Step{Tensor: c.Tensor, Action: Converted, To: j.Target.String(), matrices: c.Matrices, unit: c.unit}
		if c.Reason != "" {
			j.keep(s, c.Reason)
		}
		j.steps = append(j.steps, s)
	}
	return err
}

// keep takes a tensor out of the conversion.
func (j *job) keep(s *Step, reason Reason) {
	s.Action, s.Reason, s.To, s.matrices = Copied, reason, s.Tensor.DType(), nil
	switch {
	case s.Tensor.Scaled == nil:
	case reason == WouldVanish && j.host == nil: // one faint tensor should not leave the whole model marked as quantized
		s.Action, s.format, s.To = Decoded, f32, f32.String()
	case j.Target.IsScheme() && j.toDirectory, j.isFromHost() && j.host == nil:
		s.Action, s.format, s.To = Decoded, j.denseFormat, j.denseFormat.String()
	}
}

// keepFragile keeps each measured tensor that falls short of MinSNR, and with it the rest of its unit.
func (j *job) keepFragile(steps []*Step) {
	broken := map[string]bool{}
	for _, s := range steps {
		if good := s.Loss.SNR() >= *j.MinSNR; s.Converted() && !good {
			j.keep(s, BelowMinSNR)
		}
		if s.Reason == BelowMinSNR || s.Reason == Fused { // perhaps by the receipt of an earlier run
			broken[s.unit] = s.unit != ""
		}
	}
	j.keepUnits(steps, broken)
}

// keepUnits keeps the rest of each unit that has lost a member.
func (j *job) keepUnits(steps []*Step, broken map[string]bool) {
	for _, s := range steps {
		if s.Converted() && broken[s.unit] {
			j.keep(s, Fused)
		}
	}
	j.settle()
}

// withUnits returns the steps, and all that --min-snr must measure to settle them.
func (j *job) withUnits(steps []*Step) []*Step {
	if !j.Target.IsScheme() && j.model.IsScaled() {
		return j.steps // an activation scale in any shard stays if one scaled tensor does
	}
	wanted, units := map[*Step]bool{}, map[string]bool{}
	for _, s := range steps {
		wanted[s], units[s.unit] = true, s.unit != ""
	}
	return slices.DeleteFunc(slices.Clone(j.steps), func(s *Step) bool { return !wanted[s] && !units[s.unit] })
}

// keepsQuantization reports whether the input's own quantization lasts, in some of its tensors or in the want of any.
func (j *job) keepsQuantization() bool {
	if j.Target.IsScheme() && j.toDirectory {
		return j.model.Quantization == nil && !j.model.IsScaled()
	}
	changed, scaled := false, j.model.IsScaled()
	for _, s := range j.steps {
		bareCodes := !scaled && s.Tensor.Stored.IsFloat() && s.Tensor.Format().Width() <= 8
		if s.Action == Copied && (s.isQuantizedInput() || bareCodes) {
			return true
		}
		changed = changed || s.Converted()
	}
	return !changed
}

// settle works out what follows from the choice of tensors. Activation scales and markers stay with the scaled
// tensor that they serve or, if they serve none, as long as any is left.
func (j *job) settle() {
	lasts := j.keepsQuantization()
	owners := map[*layout.Stored]*Step{}
	for _, s := range j.steps {
		if s.Tensor.Scaled != nil {
			for _, companion := range s.Tensor.Scaled.Companions {
				owners[companion] = s
			}
		}
	}
	for _, s := range j.steps {
		if s.Tensor.Stored.Role == layout.ActivationScale {
			j.keep(s, ActivationScale)
			if owner := owners[s.Tensor.Stored]; owner == nil && !lasts || owner != nil && owner.Action != Copied {
				s.Action = Dropped
			}
		}
		s.BytesOut = 0
		for _, t := range j.tensorsOf(s) {
			s.BytesOut += t.Size()
		}
	}
	j.markers = map[*layout.Shard][]*layout.Stored{}
	for stored := range j.model.AllStored {
		if stored.Role == layout.Marker && owners[stored] == nil && lasts {
			j.markers[stored.Shard] = append(j.markers[stored.Shard], stored)
		}
	}
}

// checkNames finds a scale, or a split expert, whose name another tensor has, in whichever shard.
func (j *job) checkNames() error {
	if !j.Target.IsScheme() {
		return nil
	}
	writers := make(map[string]*Step, len(j.steps))
	for _, s := range j.steps {
		for _, t := range j.tensorsOf(s) {
			if other := writers[t.Name]; other != nil {
				if other.Converted() && other.Tensor.Name != t.Name {
					s = other
				}
				return fmt.Errorf("%s: tensor %q would be written as %q, but that name is taken; --skip leaves it dense",
					j.in.Path, s.Tensor.Name, t.Name)
			}
			writers[t.Name] = s
		}
	}
	return nil
}
