package checkpoint

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/pipeline/staging"
)

// checkConverts refuses to write a mere copy under a name that promises the target. A copy is fine if it is in the
// target already, or if it is all that a format can give: the tensors are integers, or the patterns leave them out.
func (j *job) checkConverts() error {
	if j.convertsAny() || slices.ContainsFunc(j.steps, func(s *Step) bool { return s.Reason == SameFormat }) {
		return nil
	}
	withheld := slices.DeleteFunc(slices.Clone(j.steps), func(s *Step) bool {
		return !j.Target.IsScheme() && slices.Contains([]Reason{NotFloat, Skipped, NotSelected, ActivationScale}, s.Reason)
	})
	switch {
	case len(withheld) > 0:
		return fmt.Errorf("%s: no tensor would be converted to %v; %s", j.in.Path, j.Target, explainKept(withheld))
	case j.Target.IsScheme():
		return fmt.Errorf("%s: there are no tensors to convert to %v", j.in.Path, j.Target)
	}
	return nil
}

// explainKept gives the reason that holds back most elements of the steps, and a way past it.
func explainKept(steps []*Step) string {
	byReason := map[Reason]int64{}
	for _, s := range steps {
		byReason[s.Reason] += s.Tensor.Len()
	}
	chief := slices.MaxFunc(slices.Sorted(maps.Keys(byReason)), func(a, b Reason) int { return cmp.Compare(byReason[a], byReason[b]) })
	text := fmt.Sprintf("the main reason is %q", chief)
	switch chief {
	case PartialBlocks:
		text += ", and --layout deepseek takes partial blocks"
	case UnknownOrientation, Embedding, Tower, NotLinear, NotWeight:
		text += ", and --only overrides the choice of tensors"
	case WouldVanish:
		text += ", and --min-snr 0 accepts the loss"
	}
	return text
}

var shardName = lazy.Regexp(`-\d+-of-0*([2-9]|[1-9]\d+)\.safetensors$`)

// checkLoneShard refuses NVFP4 for one shard of several if part of a fused group may be in another. The parts
// would get different global scales, of which vLLM keeps one.
func (j *job) checkLoneShard() error {
	if !j.Target.Scheme.HasGlobalScale() || j.Layout == Dense || j.model.IsDirectory || !shardName().MatchString(j.in.Path) {
		return nil
	}
	members := map[string]int{}
	for _, t := range j.model.Tensors {
		members[layout.FusedGroup(t.Name)]++
	}
	for _, s := range convertedOf(j.steps) {
		if group := layout.FusedGroup(s.Tensor.Name); group != "" && members[group] <= strings.Count(group[strings.LastIndexByte(group, '{'):], ",") {
			return fmt.Errorf("%s: this shard has only part of %q, whose layers must share one global scale; give the model's directory",
				j.in.Path, group)
		}
	}
	return nil
}

// checkReadsBack refuses an output that a reader would misread. An FP8 weight is taken for codes if a tensor beside it
// is named like its scale, and a copied tensor may depend on a config that a single file does not have.
func (j *job) checkReadsBack() error {
	castsToCodes := !j.Target.IsScheme() && j.Target.Format.Width() <= 8
	atRisk := func(s *Step) bool {
		return s.Action == Copied && s.Tensor.Scaled != nil && !j.toDirectory ||
			castsToCodes && s.Tensor.Stored.Role == layout.Plain && strings.Contains(s.Tensor.Name, "scale")
	}
	if j.host != nil || j.Output == "" || !slices.ContainsFunc(j.steps, atRisk) {
		return nil
	}
	shard := &layout.Shard{Metadata: j.metadata(j.in.Metadata(), j.steps)}
	for _, t := range j.outputs(j.steps, j.model.Shards...) {
		shard.Tensors = append(shard.Tensors, &layout.Stored{Name: t.Name, Format: t.Format, DType: t.DType, Shape: t.Shape, Data: strings.NewReader("")})
	}
	output := &layout.Model{Shards: []*layout.Shard{shard}}
	output.Describe()
	for _, s := range j.steps {
		switch was, is := s.Tensor, output.Tensor(s.Tensor.Name); {
		case s.Converted() && castsToCodes && is != nil && is.Scaled != nil:
			return fmt.Errorf("%s: in %v, tensor %q would be read as codes that %q scales; --skip copies it as it is",
				j.in.Path, j.Target, was.Name, is.Scaled.Scales.Name)
		case s.Action == Copied && was.Scaled != nil && !j.toDirectory && (is == nil || is.Scaled == nil || is.Scaled.Grid != was.Scaled.Grid):
			return fmt.Errorf("%s: tensor %q cannot be decoded without the model's config, so a single file cannot keep it; "+
				"convert it too, or convert the directory to a directory", j.in.Path, was.Name)
		}
	}
	return nil
}

// checkShadow refuses a file that loaders would read in place of the weights that its folder has, or along with them.
func (j *job) checkShadow() error {
	name := strings.ToLower(filepath.Base(j.Output))
	stem, isSafetensors := strings.CutSuffix(name, ".safetensors")
	if !isSafetensors {
		return nil
	}
	output, err := staging.RealPath(filepath.Dir(j.Output))
	if err != nil {
		return nil //nolint:nilerr // creating the file will say so
	}
	refusal := func(hidden string) error {
		return fmt.Errorf("%s: loaders would read it in place of %s, or along with that; choose another folder",
			j.Output, filepath.Join(filepath.Dir(j.Output), hidden))
	}
	isPreferred := stem == "model" || stem == "diffusion_pytorch_model"
	if input, _ := staging.RealPath(j.in.Path); input == output {
		// Without an index or a preferred file, every safetensors file of a folder is a shard.
		if first := j.model.Shards[0].Name; isPreferred || j.model.IndexName == "" && first != layout.SoleShardName {
			return refusal(first)
		}
	}
	if !isPreferred || exists(j.Output) {
		return nil
	}
	entries, _ := os.ReadDir(output)
	for _, entry := range entries {
		for _, glob := range []string{stem + ".safetensors.index.json", stem + "-*-of-*.safetensors", "*pytorch_model*.bin"} {
			if hides, _ := filepath.Match(glob, entry.Name()); hides {
				return refusal(entry.Name())
			}
		}
	}
	return nil
}
