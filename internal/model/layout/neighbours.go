package layout

import (
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/block"
	"github.com/narrowfloat/narrow/internal/model"
)

// isElsewhere reports whether s is in another shard than the file that is opened alone.
func (r *recognizer) isElsewhere(s *model.Stored) bool {
	return len(r.neighbours.Shards) > 0 && s.Shard != r.Shards[0]
}

func (r *recognizer) elsewhere() (all []*model.Stored) {
	for _, shard := range r.neighbours.Shards {
		all = append(all, shard.Tensors...)
	}
	return all
}

const giveDirectory = "give the model's directory"

// needsNeighbours returns why a file alone is not enough to decode s from the given parts, or nil if it is.
func (r *recognizer) needsNeighbours(s *model.Stored, parts []*model.Stored) *model.Fault {
	i := slices.IndexFunc(parts, r.isElsewhere)
	if i < 0 {
		return nil
	}
	return r.Fault(model.MissingScale, s.Name, "needs %s, which is in the shard %s; %s", quote(parts[i].Name), quote(parts[i].Shard.Name), giveDirectory)
}

// refuseWhereNeighboursAreUnread finds the FP8 tensors whose meaning depends on a shard or a config that cannot be read.
func (r *recognizer) refuseWhereNeighboursAreUnread() {
	n := r.neighbours
	for s := range r.AllStored {
		switch t := r.found[s]; {
		case !isFP8(s) || len(s.Shape) < 2:
		case n.Missing != "" && s.Role == model.Plain && !strings.Contains(s.Name[strings.LastIndexByte(s.Name, '.')+1:], "scale"):
			r.refuse(r.Fault(model.MissingScale, s.Name, "may have a scale in the shard %s, which cannot be read; %s, "+
				"or rename the file if its FP8 has no scales", quote(n.Missing), giveDirectory), s)
		case n.ConfigFault != nil && s.Role == model.Elements && t.Scaled != nil && t.Scaled.Scheme == block.FP8Block:
			r.refuse(r.Fault(model.BadConfig, s.Name, "has the size of its blocks in a config that cannot be read (%s); mend that and %s",
				n.ConfigFault.Message, giveDirectory), slices.Concat(t.Parts(), t.Companions)...)
		}
	}
}
