package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
)

// A Snapshot is the files of a model at one commit. It never changes.
type Snapshot struct {
	Commit string
	// IsCacheOnly is set if the Hub was off limits or, for the reason in HubErr, of no help.
	IsCacheOnly bool
	HubErr      error
	// Lacking has the files that the commit is then known to have, and the cache has not. It is sorted.
	Lacking []string

	client *Client
	repo   string
	cache  repoCache
	tree   tree
}

// Pin returns the commit that an address stands for, which for one client is always the same.
// If the Hub is off limits or cannot be asked, that is the one in the cache. Its errors leave out the address.
func (c *Client) Pin(ctx context.Context, a Address) (*Snapshot, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := [2]string{a.repo, a.revision}
	if c.pinned[key] == nil {
		s := &Snapshot{client: c, repo: a.repo, cache: c.cacheOf(a.repo)}
		files, err := s.list(ctx, a)
		if err != nil {
			return nil, err
		}
		if s.tree, err = newTree(files); err != nil {
			return nil, err
		}
		c.pinned[key] = s
	}
	return c.pinned[key], nil
}

// A retrier decides how often to try something.
type retrier func(ctx context.Context, try func() error) error

func tryOnce(_ context.Context, try func() error) error { return try() }

// list sets the commit, and returns its files.
func (s *Snapshot) list(ctx context.Context, a Address) ([]*entry, error) {
	cached := s.cache.commitOf(a.revision)
	switch {
	case s.client.isOffline && cached == "":
		return nil, &refusal{fmt.Sprintf("it is not in the cache, %s, and HF_HUB_OFFLINE forbids asking the Hub", s.client.cache), fs.ErrNotExist}
	case s.client.isOffline:
		return s.listCache(cached)
	case cached == "":
		return s.listHub(ctx, a, s.client.retry)
	}
	files, err := s.listHub(ctx, a, tryOnce) // with a copy at hand, the Hub is not worth waiting for
	if err == nil || ctx.Err() != nil || errors.Is(err, errNoRevision) {
		return files, err
	}
	s.HubErr = err
	return s.listCache(cached)
}

func (s *Snapshot) listHub(ctx context.Context, a Address, insist retrier) ([]*entry, error) {
	if s.Commit = a.revision; !hashPattern().MatchString(s.Commit) {
		err := insist(ctx, func() (err error) {
			s.Commit, err = s.client.askCommit(ctx, a)
			return err
		})
		if err != nil {
			return nil, err
		}
		insist = s.client.retry // the Hub is there, and the cache may be out of date
	}
	if files := s.cache.listed(s.Commit); files != nil {
		return files, nil
	}
	return s.client.askFiles(ctx, a.repo, s.Commit, insist)
}

// listCache takes a snapshot as it is. Few are whole, since loaders download only the files that they need.
func (s *Snapshot) listCache(commit string) ([]*entry, error) {
	s.Commit, s.IsCacheOnly = commit, true
	listed := s.cache.listed(commit)
	if listed == nil {
		return s.cache.present(commit)
	}
	var files []*entry
	for _, file := range listed {
		if s.cache.find(commit, file) != "" {
			files = append(files, file)
		} else {
			s.Lacking = append(s.Lacking, file.path)
		}
	}
	slices.Sort(s.Lacking)
	return files, nil
}
