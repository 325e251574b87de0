// Package source opens the model that a user names, which may be on this machine, in an fs.FS or on the Hub.
// It stands apart from package store so that programs which only read files link no HTTP client.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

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
		return store.Open(o.FS, path, options)
	}
	files, warnings, err := o.mount(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	stop := context.AfterFunc(ctx, func() { _ = files.Close() })
	m, err := store.Open(files, path, options)
	stop()
	// A file that could not be fetched is no fault of the model, and none to pass over.
	err = cmp.Or(context.Cause(ctx), files.Err(), err)
	if damage, ok := errors.AsType[*model.Damage](err); ok {
		m = damage.Model
	} else if err != nil {
		if m != nil {
			_ = m.Close() // it was only read
		}
		return nil, cmp.Or(err, files.Close())
	}
	m.Files = hubFiles{m.Files, files}
	for _, warning := range warnings {
		m.SourceWarnings = append(m.SourceWarnings, path+": "+warning)
	}
	m.Warnings = append(m.Warnings, m.SourceWarnings...)
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (o *Opener) mount(ctx context.Context, path string) (files *hub.FS, warnings []string, err error) {
	address, err := hub.ParseAddress(path)
	if err == nil && o.client == nil {
		o.client, err = hub.NewClient()
	}
	if err != nil {
		return nil, nil, err
	}
	snapshot, err := o.client.Pin(ctx, address)
	if err != nil {
		return nil, nil, err
	}
	return snapshot.FS(address), snapshot.Warnings, nil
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
