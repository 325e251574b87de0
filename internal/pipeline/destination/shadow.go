package destination

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/disk"
	"github.com/narrowfloat/narrow/internal/model"
)

// checkShadow refuses an output that loaders would read in place of the weights that its folder has, or along with them.
func checkShadow(m *model.Model, output string) error {
	// The folder is not cleaned, for "link/.." need not be ".".
	folder, name := filepath.Split(strings.TrimRight(filepath.FromSlash(output), string(filepath.Separator)))
	stem, isSafetensors := strings.CutSuffix(strings.ToLower(name), ".safetensors")
	if !isSafetensors {
		return nil
	}
	refusal := func(hidden string) error {
		return fmt.Errorf("%s: loaders would read it in place of %s, or along with that; choose another folder", output, folder+hidden)
	}
	isPreferred := func(name string) bool { return name == model.SoleShardName || name == model.DiffusersShardName }
	if m.IsDirectory() && isSameFile(folder+".", disk.PathOf(m.FS, m.Path)) {
		// Without an index or a preferred file, every safetensors file of a folder is a shard. Any comes before PyTorch's.
		if first := m.Shards[0].Name; isPreferred(strings.ToLower(name)) || m.IndexName == "" && !isPreferred(first) || m.HasTorchShards {
			return refusal(first)
		}
	}
	if !isPreferred(strings.ToLower(name)) || disk.Has(disk.FS, folder+name) {
		return nil
	}
	entries, _ := os.ReadDir(folder + ".")
	for _, entry := range entries {
		for _, glob := range []string{stem + ".safetensors.index.json", stem + "-*-of-*.safetensors", "*pytorch_model*.bin"} {
			if hides, _ := filepath.Match(glob, entry.Name()); hides {
				return refusal(entry.Name())
			}
		}
	}
	return nil
}

func isSameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
