package destination

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/disk"
	"github.com/narrowfloat/narrow/internal/base/version"
	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/staging"
)

// survey looks at the input's files. The key is a digest of all that the shards' bytes depend on: narrow's version,
// the plan, and the shards and config of the input. The job is a digest that also covers the files to copy.
func (d *directory) survey(p *plan.Plan) (key, job string, err error) {
	rewritten := map[string]bool{d.model.ConfigName(): true, config.ModelOptName: p.HasModelOptConfig(), d.model.IndexName: true}
	for _, shard := range d.model.Shards {
		rewritten[shard.Name] = true
	}
	d.copied, d.leftOut, err = d.otherFiles(d.model, rewritten, func(name string) bool {
		if slices.Contains(config.OwnNames, name) {
			return !p.KeepsInputConfig() || name == p.AbsorbedConfig()
		}
		return isLeftOut(name) || name == config.ModelOptName || name == config.Name // a config that is not rewritten is no longer true
	})
	if err != nil {
		return "", "", err
	}
	d.progress.Copied, d.progress.LeftOut = d.copied, d.leftOut
	digest := sha256.New()
	fmt.Fprintln(digest, version.String(), p.Digest())
	if key, err = digestWith(digest, d.model, sourcesOf(d.model)); err != nil {
		return "", "", err
	}
	job, err = digestWith(digest, d.model, d.copied)
	return key, job, err
}

// KeyOf returns a digest of narrow's version, a plan, and the files of the model that it reads. They may be of any kind.
func KeyOf(p *plan.Plan, input *model.Model) (string, error) {
	digest := sha256.New()
	fmt.Fprintln(digest, version.String(), p.Digest())
	if input.IsDirectory() {
		return digestWith(digest, input, sourcesOf(input))
	}
	for _, shard := range input.Shards {
		if err := identify(digest, input.FS, shard.Path); err != nil {
			return "", err
		}
	}
	return digestOf(digest), nil
}

// digestWith adds some files of a model's folder to a digest, and returns what that then is.
func digestWith(digest hash.Hash, m *model.Model, names []string) (string, error) {
	for _, name := range names {
		fmt.Fprintf(digest, "%q\n", name)
		if err := identify(digest, m.FS, inputPath(m, name)); err != nil {
			return "", err
		}
	}
	return digestOf(digest), nil
}

func digestOf(digest hash.Hash) string { return hex.EncodeToString(digest.Sum(nil)[:10]) }

// sourcesOf lists the files of a directory that the shards' bytes depend on.
func sourcesOf(m *model.Model) []string {
	names := slices.DeleteFunc([]string{m.ConfigName(), config.ModelOptName, config.GPTQName, config.AWQName, m.IndexName}, func(name string) bool {
		return name == "" || !disk.Has(m.FS, inputPath(m, name))
	})
	for _, shard := range m.Shards {
		names = append(names, shard.Name)
	}
	return names
}

// identify writes a file's time, and samples of it too, since archives and images give all files one time.
// The Hub has no times, but a hash of each file.
func identify(w io.Writer, fsys fs.FS, path string) error {
	if id := disk.ContentID(fsys, path); id != "" {
		fmt.Fprintln(w, id)
		return nil
	}
	info, err := fs.Stat(fsys, path)
	if err != nil {
		return err
	}
	fingerprint, err := staging.FingerprintOf(fsys, path)
	fmt.Fprintln(w, info.ModTime().UnixNano(), fingerprint)
	return err
}

// leftOutNames are globs for what a repository holds besides the model, and for other copies of the weights.
var leftOutNames = []string{
	".git", ".cache", "original", "metal", "onnx", "openvino", "coreml",
	"*.pth", "*.gguf", "consolidated*", "model.onnx*", "openvino_model.*", "model.pt", "rust_model.ot",
	"checkpoint-[0-9]*", "global_step[0-9]*", "optimizer.pt", "optimizer.bin", // of a training run
}

// leftOutAtTop are those that, in a folder below, would be the only weights of some part of the model.
var leftOutAtTop = []string{
	"*pytorch_model*.bin", "*pytorch_model*.bin.index*.json", "adapter_model.bin", "tf_model*.h5*", "*flax_model*.msgpack*",
	"model.*safetensors", "model-*.safetensors", "diffusion_pytorch_model*.safetensors", "*.safetensors*.index*.json",
}

// otherFiles lists the input's files that are not rewritten: those to copy, and those to leave out.
// A link to a file counts as that file, as a Hugging Face cache needs. A link to a folder could lead anywhere.
func (f *folder) otherFiles(m *model.Model, rewritten map[string]bool, leavesOut func(name string) bool) (copied, leftOut []string, err error) {
	fsys, root, output := m.FS, m.Path, ""
	if local := disk.PathOf(fsys, root); local != "" {
		if local, err = staging.RealPath(local); err != nil {
			return nil, nil, err
		}
		output, _ = filepath.Rel(local, f.area.Output) // which matters only if it lies in the input
	}
	err = fs.WalkDir(fsys, root, func(file string, entry fs.DirEntry, err error) error {
		native, _ := filepath.Rel(root, file)
		switch name := filepath.ToSlash(native); {
		case name != "." && (native == output || strings.HasSuffix(name, staging.Suffix) || strings.HasSuffix(name, staging.CalibrationSuffix)):
			// These come and go while parts run, and may be no folders yet.
		case err != nil, name == ".":
			return err
		case rewritten[name], name == staging.StampName:
		case leavesOut(name), disk.Has(fsys, filepath.Join(file, staging.StampName)):
			leftOut = append(leftOut, name)
		case entry.IsDir():
			return nil
		default:
			if info, err := fs.Stat(fsys, file); err == nil && info.Mode().IsRegular() {
				copied = append(copied, name)
			} else {
				leftOut = append(leftOut, name)
			}
		}
		if entry != nil && entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return copied, leftOut, err
}

func isLeftOut(name string) bool {
	return matchesAny(leftOutNames, name) || path.Dir(name) == "." && matchesAny(leftOutAtTop, name)
}

// matchesAny reports whether one of the globs matches the last element of a path, in any case.
func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		ok, _ := path.Match(glob, strings.ToLower(path.Base(name)))
		return ok
	})
}

// copyFile copies in pieces, so that a large file does not hold up Ctrl-C.
func copyFile(ctx context.Context, to string, fsys fs.FS, from string) error {
	in, err := fsys.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666|info.Mode().Perm()&0o111)
	if err != nil {
		return err
	}
	defer out.Close()
	for err == nil {
		if err = context.Cause(ctx); err == nil {
			_, err = io.CopyN(out, in, 64<<20)
		}
	}
	if err != io.EOF { //nolint:errorlint // CopyN gives it bare
		return err
	}
	return out.Close()
}
