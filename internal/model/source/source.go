// Package source opens the model that a user names, which may be on this machine, in an fs.FS or on the Hub.
// It stands apart from package store so that programs which only read files link no HTTP client.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/narrowfloat/narrow/internal/model"
	"github.com/narrowfloat/narrow/internal/model/hub"
	"github.com/narrowfloat/narrow/internal/model/store"
)

// An Opener opens the inputs of one run. However often it opens a model of the Hub, it reads the same commit.
// The zero value is ready for use, by one goroutine at a time.
type Opener struct {
	// FS holds all the inputs, unless it is nil.
	FS fs.FS

	client *hub.Client
}

// Open is [store.Open] for any path. The context limits only the opening; closing the model ends any later read.
func (o *Opener) Open(ctx context.Context, path string, options store.OpenOptions) (*model.Model, error) {
	if o.FS != nil || !hub.IsAddress(path) {
		m, err := store.Open(o.FS, path, options)
		if errors.Is(err, fs.ErrNotExist) && strings.HasPrefix(path, "https://") {
			err = fmt.Errorf("%w; a model of the Hugging Face Hub is given as hf://ORG/NAME", err)
		}
		return m, err
	}
	address, snapshot, err := o.pin(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	files := snapshot.FS(address)
	stop := context.AfterFunc(ctx, func() { _ = files.Close() })
	m, err := store.Open(files, path, options)
	stop()
	if damage, ok := errors.AsType[*model.Damage](err); ok {
		m = damage.Model // which may still be checked
	}
	if m != nil {
		m.Files, m.SourceWarnings = hubFiles{m.Files, files}, warningsOf(snapshot, m)
		m.Warnings = append(m.Warnings, m.SourceWarnings...)
	}
	// A file that could not be fetched is no fault of the model, and none to pass over.
	if failure := cmp.Or(context.Cause(ctx), files.Err()); failure != nil {
		if m != nil {
			_ = m.Close() // it was only read
		}
		return nil, failure
	}
	if err == nil {
		return m, nil
	}
	if files.Release(); snapshot.IsCacheOnly {
		err = fmt.Errorf("%w (in the cache's copy, which may not be whole)", err)
	}
	return nil, err
}

func (o *Opener) pin(ctx context.Context, path string) (address hub.Address, snapshot *hub.Snapshot, err error) {
	address, err = hub.ParseAddress(path)
	if err == nil && o.client == nil {
		o.client, err = hub.NewClient()
	}
	if err == nil {
		snapshot, err = o.client.Pin(ctx, address)
	}
	return address, snapshot, err
}

// warningsOf says how the cache has had to stand in for the Hub.
func warningsOf(s *hub.Snapshot, m *model.Model) (warnings []string) {
	if s.HubErr != nil {
		warnings = append(warnings, fmt.Sprintf("%s: %v; the cache's copy is read, which is of commit %.7s", m.Path, s.HubErr, s.Commit))
	}
	if count := len(s.Lacking); count > 0 && m.IsDirectory() {
		const named = 5
		warnings = append(warnings, fmt.Sprintf("%s: the cache lacks %d of the model's files, among them %q", m.Path, count, s.Lacking[:min(count, named)]))
	}
	return warnings
}

// hubFiles are a model's files, with the connections and the memory behind them.
type hubFiles struct {
	model.Files
	fs *hub.FS
}

func (f hubFiles) Close() error     { return errors.Join(f.fs.Close(), f.Files.Close()) }
func (f hubFiles) Unchanged() error { return cmp.Or(f.fs.Err(), f.Files.Unchanged()) }

func (f hubFiles) Release() {
	f.Files.Release()
	f.fs.Release()
}
