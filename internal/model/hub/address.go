// Package hub reads a model of the Hugging Face Hub as an fs.FS, and stores nothing.
//
// [Client.Pin] turns an [Address] into a [Snapshot]: one commit, and the list of its files. The [FS] of a snapshot
// reads each file from the standard client's cache if it is there, and otherwise from the Hub, by ranges.
// Settings, retries and the layout of the cache follow huggingface_hub 2.8.
package hub

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/lazy"
)

const scheme = "hf://"

// IsAddress reports whether a path is meant for [ParseAddress].
func IsAddress(path string) bool { return strings.HasPrefix(path, scheme) }

// An Address is the repository and the revision of hf://ORG/NAME[@REVISION][/FILE].
type Address struct {
	repo     string // ORG/NAME
	revision string
	root     string // the address as it was typed, without its file
}

var (
	// The submatches are the root, the repository, the revision with its "@", and the file.
	// Only the Hub's own refs may have a bare slash; other revisions spell it %2F.
	addressPattern = lazy.Regexp(`(?s)^(hf://(?:models/)?([^/@]+/[^/@]+)(@refs/pr/\d+|@refs/convert/[\w.-]+|@[^/]*)?)(/.*)?$`)
	repoPattern    = lazy.Regexp(`^\w([\w.-]{0,94}\w)?/\w([\w.-]{0,94}\w)?$`)
	// hashPattern matches the name of a commit or of a file's contents, which is SHA-1 or SHA-256.
	hashPattern = lazy.Regexp(`^(?:[0-9a-f]{40}|[0-9a-f]{64})$`)
)

// ParseAddress reads an address. Its errors leave that out.
func ParseAddress(text string) (Address, error) {
	parts := addressPattern().FindStringSubmatch(text)
	if parts == nil {
		return Address{}, errors.New("want hf://ORG/NAME[@REVISION][/FILE], such as hf://openai-community/gpt2")
	}
	root, repo, typedRevision, file := parts[1], parts[2], cmp.Or(parts[3], "@main")[1:], parts[4]
	switch kind, _, _ := strings.Cut(repo, "/"); kind {
	case "datasets", "spaces", "kernels", "buckets":
		return Address{}, fmt.Errorf("only models are read from the Hub, not %s", kind)
	}
	if !repoPattern().MatchString(repo) || strings.Contains(repo, "--") || strings.Contains(repo, "..") {
		return Address{}, fmt.Errorf("%q cannot be the name of a model", repo)
	}
	revision, err := url.PathUnescape(typedRevision)
	if err != nil || !isPlainPath(revision) {
		return Address{}, fmt.Errorf("%q cannot be a branch, a tag or a commit", typedRevision)
	}
	if !fs.ValidPath(path.Clean("." + file)) {
		return Address{}, fmt.Errorf("%q is no path within the model", file[1:])
	}
	return Address{repo, revision, root}, nil
}

// isPlainPath reports whether a name with forward slashes stays below any folder that it is joined to.
func isPlainPath(name string) bool {
	_, err := filepath.Localize(name)
	return err == nil && name != "."
}
