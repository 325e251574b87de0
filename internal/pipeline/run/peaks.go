package run

import (
	"context"
	"maps"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/base/parallel"
	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// scanShare is the part of a tensor's time, as 1/n, that finding its largest magnitude takes.
const scanShare = 3

// A scaleGroup names the matrices that take their scale from one largest magnitude.
type scaleGroup struct {
	name string
	slot int64
}

// peaks has the largest magnitudes that a run has found.
type peaks struct {
	byGroup map[scaleGroup]float32
	// fused has the steps of each fused group that shares a global scale.
	fused map[string][]int
}

func needsPeak(p *plan.Plan, s plan.Step) bool {
	return s.IsQuantizing() && s.Target.Scheme.NeedsAbsMax() && !p.HasUnitGlobalScale(s)
}

// fusedGroupOf returns the fused group whose global or only scale a matrix of that name shares, or "".
func fusedGroupOf(p *plan.Plan, s plan.Step, name string) string {
	// Given several scales for one fused layer, vLLM rounds its FP8 members again, to the largest.
	sharesTensorScale := s.Target.Scheme == block.FP8Tensor && p.Traits.HasConfig && p.Recipe.Layout.Fuses
	if p.Traits.IsLikeInput || !s.Target.Scheme.HasGlobalScale() && !sharesTensorScale {
		return ""
	}
	group, _ := p.Architecture.FusedGroup(name)
	return group
}

func scaleGroupOf(p *plan.Plan, s plan.Step, w *layout.Weight) scaleGroup {
	if group := fusedGroupOf(p, s, w.Name); group != "" {
		return scaleGroup{name: group}
	}
	return scaleGroup{w.Name, w.Slot}
}

// withSharers returns the steps to scan before some steps can be quantized: those whose scale depends on a largest
// magnitude, and the other members of their fused groups, which may be in other shards.
func (pk *peaks) withSharers(p *plan.Plan, steps []int) (all []int) {
	if pk.fused == nil {
		pk.byGroup, pk.fused = map[scaleGroup]float32{}, map[string][]int{}
		for i, s := range p.Steps {
			if group := fusedGroupOf(p, s, s.Tensor.Name); group != "" {
				pk.fused[group] = append(pk.fused[group], i)
			}
		}
	}
	seen := map[int]bool{}
	for _, i := range steps {
		s := p.Steps[i]
		for _, j := range append([]int{i}, pk.fused[fusedGroupOf(p, s, s.Tensor.Name)]...) {
			if needsPeak(p, p.Steps[j]) && !seen[j] {
				all, seen[j] = append(all, j), true
			}
		}
	}
	return all
}

// findPeaks finds the largest magnitude of each group that some steps need, and that is not known yet.
// It returns how many bytes of each of those steps the progress bar has been told of.
func (p *pass) findPeaks(ctx context.Context, steps []int, progress parallel.Progress) (credited map[int]int64, err error) {
	credited = make(map[int]int64, len(steps))
	for _, i := range steps {
		credited[i] = 0
	}
	var tasks []task
	found := map[scaleGroup]float32{}
	for _, i := range p.peaks.withSharers(p.plan, steps) {
		s := p.plan.Steps[i]
		for n := range s.WeightCount() {
			q := p.newQuantizer(s, n)
			group := scaleGroupOf(p.plan, s, q.Weight)
			if _, known := p.peaks.byGroup[group]; known {
				continue
			}
			t := q.peakTask()
			t.merge = func(c *chunkResult) { found[group] = max(found[group], c.peak) }
			if _, isOurs := credited[i]; isOurs {
				t.bytes = s.Tensor.StoredSize() / int64(s.WeightCount()) / scanShare
				credited[i] += t.bytes
			}
			tasks = append(tasks, t)
		}
	}
	if len(tasks) == 0 {
		return credited, nil
	}
	err = p.runTasks(ctx, p.plan.Model, tasks, progress)
	maps.Copy(p.peaks.byGroup, found)
	return credited, err
}
