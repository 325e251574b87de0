// Package warning has the form in which every command tells of something that did not stop it.
package warning

import "fmt"

// A Code names a kind of warning for scripts. Codes keep their meaning; messages may be reworded.
type Code string

// The codes. docs/cli.md lists them for users.
const (
	Input       Code = "input"       // something had to be assumed or left out in reading
	Output      Code = "output"      // the output's container does not record something
	Undecodable Code = "undecodable" // a tensor is quantized in a way that cannot be read
	Overflow    Code = "overflow"
	Underflow   Code = "underflow"
	NaN         Code = "nan"
	Inf         Code = "inf"
	Recipe      Code = "recipe"      // a part of the recipe has no effect
	Kept        Code = "kept"        // tensors were not converted, though the user may expect them to be
	Loader      Code = "loader"      // a runtime may refuse or misread the output
	StaleWork   Code = "stale-work"  // the staging folder has work that cannot be used
	Calibration Code = "calibration" // some weights, or all, are rounded plainly in spite of it
	Shader      Code = "shader"
)

// A Warning is one line for a person, and a code for a script.
type Warning struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// New formats a warning.
func New(code Code, format string, args ...any) Warning {
	return Warning{code, fmt.Sprintf(format, args...)}
}

// Each gives the same code to every message that is not empty.
func Each(code Code, messages ...string) (warnings []Warning) {
	for _, message := range messages {
		if message != "" {
			warnings = append(warnings, Warning{code, message})
		}
	}
	return warnings
}

// Messages returns the texts alone.
func Messages(warnings []Warning) (messages []string) {
	for _, w := range warnings {
		messages = append(messages, w.Message)
	}
	return messages
}
