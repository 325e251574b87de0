package parallel

// Progress is told how far a pass over the data has come, in bytes of input. Its calls never overlap.
type Progress interface {
	Start(activity string, total int64)
	Advance(bytes int64)
	Finish()
}

// Runner says how a pass over the data runs. The zero value uses every core and shows nothing.
type Runner struct {
	Workers  int
	Progress Progress
}

type silent struct{}

func (silent) Start(string, int64) {}
func (silent) Advance(int64)       {}
func (silent) Finish()             {}

// Begin announces a pass over so many bytes, and returns where to report its progress.
func (r Runner) Begin(activity string, total int64) Progress {
	if r.Progress == nil {
		return silent{}
	}
	r.Progress.Start(activity, total)
	return r.Progress
}

// A StepCounter is a Progress that can also show work which is not counted in bytes.
type StepCounter interface {
	StartSteps(activity string, total int64)
}

// BeginSteps is Begin for such work.
func (r Runner) BeginSteps(activity string, total int64) Progress {
	counter, ok := r.Progress.(StepCounter)
	if !ok {
		return silent{}
	}
	counter.StartSteps(activity, total)
	return r.Progress
}
