package calibrate

import (
	"github.com/narrowfloat/narrow"
	"github.com/narrowfloat/narrow/internal/infer/forward"
)

// A state is what a calibration needs to go on from the end of a layer, besides its two streams and the codes.
type state struct {
	Next     forward.Part
	Findings []findings // of each matrix
}

func (c *calibration) streams() [][]byte {
	return [][]byte{narrow.Cast[byte](c.original.stream.Data), narrow.Cast[byte](c.quantized.stream.Data)}
}

func (c *calibration) save(next forward.Part) error {
	if c.Folder.isTemporary {
		return nil
	}
	s := state{Next: next}
	for _, m := range c.codes.matrices {
		s.Findings = append(s.Findings, m.findings)
	}
	if err := c.codes.file.Sync(); err != nil {
		return err
	}
	return c.Folder.save([]string{evenStateFile, oddStateFile}[next/2%2], s, c.streams()...)
}

// restore opens the codes, takes up the latest state that is whole, and returns the part to go on from.
func (c *calibration) restore() (next forward.Part, err error) {
	wasThere, err := c.Folder.openCodes(c.codes.size)
	if c.codes.file = c.Folder.codes; err != nil || !wasThere {
		return 0, err
	}
	var even, odd state
	hasEven := c.Folder.load(evenStateFile, &even, c.streams()...)
	latest := &odd
	if !c.Folder.load(oddStateFile, &odd, c.streams()...) || even.Next > odd.Next {
		if latest = new(state); !hasEven || !c.Folder.load(evenStateFile, latest, c.streams()...) {
			return 0, nil
		}
	}
	if len(latest.Findings) != len(c.codes.matrices) {
		return 0, nil
	}
	for i, m := range c.codes.matrices {
		m.findings = latest.Findings[i]
	}
	c.codes.ResumedLayers = min(int(latest.Next-1)/2, c.Original.Layers)
	return latest.Next, nil
}
