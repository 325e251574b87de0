package checkpoint

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/pipeline/staging"
)

// leftOutNames are globs for what a repository holds besides the model, and for other copies of the weights.
var leftOutNames = []string{
	".git", ".cache", "original", "metal", "onnx", "openvino", "coreml",
	"*.pth", "*.gguf", "consolidated*", "model.onnx*", "model.pt", "rust_model.ot",
	"checkpoint-[0-9]*", "global_step[0-9]*", "optimizer.pt", "optimizer.bin", // of a training run
}

// leftOutAtTop are those that, in a folder below, would be the only weights of some part of the model.
var leftOutAtTop = []string{
	"*pytorch_model*.bin", "*pytorch_model*.bin.index*.json", "tf_model*.h5*", "*flax_model*.msgpack*",
	"model.*safetensors", "model-*.safetensors", "diffusion_pytorch_model*.safetensors", "*.safetensors.index*.json",
}

// otherFiles lists the input's files that are not rewritten: those to copy, and those to leave out.
// A link to a file counts as that file, as a Hugging Face cache needs. A link to a folder could lead anywhere.
func (j *job) otherFiles(output string) (copied, leftOut []string, err error) {
	rewritten := map[string]bool{layout.ConfigName: true, j.model.IndexName: true, staging.StampName: true}
	for _, shard := range j.model.Shards {
		rewritten[shard.Name] = true
	}
	root, err := staging.RealPath(j.in.Path)
	if err != nil {
		return nil, nil, err
	}
	err = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(root, file)
		name = filepath.ToSlash(name)
		switch {
		case file == output || strings.HasSuffix(file, staging.Suffix):
			// These come and go while parts run, and may be no folders yet.
		case err != nil, name == ".", rewritten[name]:
			return err
		case isLeftOut(name), name == layout.ModelOptConfigName && !j.keepsQuantization(), exists(filepath.Join(file, staging.StampName)):
			leftOut = append(leftOut, name)
		case entry.IsDir():
			return nil
		default:
			if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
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

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// copyFile copies in pieces, so that a large file does not hold up Ctrl-C.
func copyFile(ctx context.Context, to, from string) error {
	in, err := os.Open(from)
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
