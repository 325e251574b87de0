package destination

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/disk"
	"github.com/narrowfloat/narrow/internal/base/version"
	"github.com/narrowfloat/narrow/internal/model/config"
	"github.com/narrowfloat/narrow/internal/pipeline/plan"
	"github.com/narrowfloat/narrow/internal/pipeline/staging"
)

// survey looks at the input's files. The key is a digest of all that the shards' bytes depend on: narrow's version,
// the plan, and the shards and config of the input. The job is a digest that also covers the files to copy.
func (d *directory) survey(p *plan.Plan) (key, job string, err error) {
	if d.progress.Copied, d.progress.LeftOut, err = d.otherFiles(p); err != nil {
		return "", "", err
	}
	hash := sha256.New()
	fmt.Fprintln(hash, version.String(), p.Digest())
	digestWith := func(names []string) string {
		for _, name := range names {
			fmt.Fprintf(hash, "%q\n", name)
			err = cmp.Or(err, identify(hash, d.model.FS, d.inputPath(name)))
		}
		return hex.EncodeToString(hash.Sum(nil)[:10])
	}
	key = digestWith(d.sources())
	job = digestWith(d.progress.Copied)
	return key, job, err
}

// sources lists the input's files that the shards' bytes depend on.
func (d *directory) sources() []string {
	names := slices.DeleteFunc([]string{config.Name, config.ModelOptName, d.model.IndexName}, func(name string) bool {
		return name == "" || !disk.Has(d.model.FS, d.inputPath(name))
	})
	for _, shard := range d.model.Shards {
		names = append(names, shard.Name)
	}
	return names
}

// identify writes a file's time, and samples of it too, since archives and images give all files one time.
func identify(w io.Writer, fsys fs.FS, path string) error {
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
	"*.pth", "*.gguf", "consolidated*", "model.onnx*", "model.pt", "rust_model.ot",
	"checkpoint-[0-9]*", "global_step[0-9]*", "optimizer.pt", "optimizer.bin", // of a training run
}

// leftOutAtTop are those that, in a folder below, would be the only weights of some part of the model.
var leftOutAtTop = []string{
	"*pytorch_model*.bin", "*pytorch_model*.bin.index*.json", "adapter_model.bin", "tf_model*.h5*", "*flax_model*.msgpack*",
	"model.*safetensors", "model-*.safetensors", "diffusion_pytorch_model*.safetensors", "*.safetensors.index*.json",
}

// otherFiles lists the input's files that are not rewritten: those to copy, and those to leave out.
// A link to a file counts as that file, as a Hugging Face cache needs. A link to a folder could lead anywhere.
func (d *directory) otherFiles(p *plan.Plan) (copied, leftOut []string, err error) {
	fsys, root, output := d.model.FS, d.model.Path, ""
	rewritten := map[string]bool{config.Name: true, d.model.IndexName: true, staging.StampName: true}
	for _, shard := range d.model.Shards {
		rewritten[shard.Name] = true
	}
	if local := disk.PathOf(fsys, root); local != "" {
		if local, err = staging.RealPath(local); err != nil {
			return nil, nil, err
		}
		output, _ = filepath.Rel(local, d.area.Output) // which matters only if it lies in the input
	}
	err = fs.WalkDir(fsys, root, func(file string, entry fs.DirEntry, err error) error {
		native, _ := filepath.Rel(root, file)
		switch name := filepath.ToSlash(native); {
		case name != "." && (native == output || strings.HasSuffix(name, staging.Suffix)):
			// These come and go while parts run, and may be no folders yet.
		case err != nil, name == ".", rewritten[name]:
			return err
		case isLeftOut(name), name == config.ModelOptName && !p.KeepsInputConfig(), disk.Has(fsys, filepath.Join(file, staging.StampName)):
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
	matches := func(glob string) bool {
		ok, _ := path.Match(glob, strings.ToLower(path.Base(name)))
		return ok
	}
	return slices.ContainsFunc(leftOutNames, matches) || path.Dir(name) == "." && slices.ContainsFunc(leftOutAtTop, matches)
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
