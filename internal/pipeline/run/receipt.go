package run

import "encoding/json"

// A receipt has the figures of some steps, for another run to go on from.
type receipt struct {
	HasStats, HasHistograms bool
	Figures                 []*Figures
}

// Receipt returns the figures of some steps, as JSON that keeps every bit.
func (r *Run) Receipt(steps []int) ([]byte, error) {
	saved := receipt{HasStats: !r.NoStats, HasHistograms: r.Histograms}
	for _, i := range steps {
		saved.Figures = append(saved.Figures, r.Figures[i])
	}
	return json.Marshal(saved)
}

// Restore takes the figures of some steps from another run's receipt, and reports whether that is one.
// If they are to be reported, it takes them only if they are all that this run wants; otherwise it will measure again.
func (r *Run) Restore(steps []int, data []byte, toReport bool) bool {
	var saved receipt
	if json.Unmarshal(data, &saved) != nil || len(saved.Figures) != len(steps) {
		return false
	}
	if toReport && (!saved.HasStats && !r.NoStats || !saved.HasHistograms && r.Histograms) {
		return true
	}
	for n, i := range steps {
		if r.Figures[i] == nil && saved.Figures[n] != nil {
			r.Figures[i] = saved.Figures[n]
		}
	}
	return true
}
