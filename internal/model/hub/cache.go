package hub

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A repoCache is the folder in which the standard client keeps what it has downloaded of one model. It is only read.
//
//	refs/REVISION          the commit that a revision last stood for
//	trees/COMMIT.json      all the files of a commit, if the whole of it was ever asked for
//	snapshots/COMMIT/FILE  a link to a blob or, where there are no links, the file itself
//	blobs/HASH             a file, or a link into the store that all models share
type repoCache string

func (c *Client) cacheOf(repo string) repoCache {
	return repoCache(filepath.Join(c.cache, "models--"+strings.ReplaceAll(repo, "/", "--")))
}

func (c repoCache) path(names ...string) string {
	return filepath.Join(string(c), filepath.Join(names...))
}

// commitOf returns the commit of a revision if the cache has a snapshot of it, or else "".
func (c repoCache) commitOf(revision string) string {
	commit := revision
	if !hashPattern().MatchString(commit) {
		text, _ := os.ReadFile(c.path("refs", revision))
		commit = strings.TrimSpace(string(text))
	}
	if _, err := os.Stat(c.path("snapshots", commit)); err != nil || !hashPattern().MatchString(commit) {
		return ""
	}
	return commit
}

// listed returns all the files of a commit, or nil if the cache has no sound list of them.
func (c repoCache) listed(commit string) []*entry {
	text, _ := os.ReadFile(c.path("trees", commit+".json"))
	return parseCachedFiles(text)
}

func parseCachedFiles(text []byte) (files []*entry) {
	var list struct {
		Version int `json:"format_version"`
		Files   map[string]struct {
			Size      int64
			GitHash   string `json:"blob_id"`
			LargeHash string `json:"lfs_sha256"`
		}
	}
	if json.Unmarshal(text, &list) != nil || list.Version != 1 {
		return nil
	}
	for path, file := range list.Files {
		files = append(files, newFile(path, file.Size, file.LargeHash, file.GitHash))
	}
	return files
}

// present returns the files that the snapshot of a commit holds.
func (c repoCache) present(commit string) (files []*entry, err error) {
	snapshot := os.DirFS(c.path("snapshots", commit))
	err = fs.WalkDir(snapshot, ".", func(path string, _ fs.DirEntry, err error) error {
		if info, err := fs.Stat(snapshot, path); err == nil && info.Mode().IsRegular() {
			blob, _ := fs.ReadLink(snapshot, path)
			files = append(files, newFile(path, info.Size(), "", filepath.Base(blob)))
		}
		return err
	})
	return files, err
}

// find returns where the cache has the whole of a file, or "". A blob may have come with another commit.
func (c repoCache) find(commit string, file *entry) string {
	for _, path := range []string{c.path("snapshots", commit, file.path), c.path("blobs", file.hash)} {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() == file.size {
			return path
		}
	}
	return ""
}
