package vectors

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/narrowfloat/narrow/internal/base/atomicfile"
	"github.com/narrowfloat/narrow/tensorfile"
)

// An output is the files of a set in the making. None gets its name until all are complete.
type output struct {
	files     []*tensorfile.Writer
	tensors   []io.WriterAt
	newFolder string // to be removed if nothing is committed
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return filepath.Ext(path) == "" || err == nil && info.IsDir()
}

func (o *output) create(path string, set Set, metadata map[string]string, force bool) error {
	if err := atomicfile.RefuseDash(path); err != nil {
		return err
	}
	if !set.Folder {
		if err := tensorfile.CheckCreate(path, set.Tensors, tensorfile.CreateOptions{}); err != nil {
			// Its own advice is for a file of one tensor.
			cause, _, _ := strings.Cut(err.Error(), "; use ")
			return fmt.Errorf("%s; for vectors, a name with no extension gives a folder of raw files in any format", cause)
		}
		return o.addFile(path, set.Tensors, metadata, force)
	}

	if err := os.Mkdir(path, 0o777); err == nil {
		o.newFolder = path
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	} else if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file, but a name with no extension is for a folder", path)
	}
	for i, t := range set.Tensors {
		if err := o.addFile(filepath.Join(path, t.Name+".bin"), set.Tensors[i:i+1], nil, force); err != nil {
			return err
		}
	}
	return nil
}

func (o *output) addFile(path string, tensors []tensorfile.Tensor, metadata map[string]string, force bool) error {
	if err := atomicfile.CheckOutput(path, force); err != nil {
		return err
	}
	file, err := tensorfile.Create(path, tensors, tensorfile.CreateOptions{Metadata: metadata, NoReplace: !force})
	if err != nil {
		return err
	}
	o.files = append(o.files, file)
	for _, t := range tensors {
		data, err := file.Data(t.Name)
		if err != nil {
			return err
		}
		o.tensors = append(o.tensors, data)
	}
	return nil
}

func (o *output) warnings() []string {
	var all []string
	for _, file := range o.files {
		all = append(all, file.Warnings()...)
	}
	return all
}

func (o *output) commit() error {
	if err := tensorfile.CommitAll(o.files...); err != nil || o.newFolder == "" {
		return err
	}
	parent := o.newFolder + string(filepath.Separator) + ".."
	o.newFolder = ""
	return atomicfile.SyncFolder(parent)
}

// discard removes whatever was not committed. Its errors would only hide the one that led here.
func (o *output) discard() {
	for _, file := range o.files {
		_ = file.Close()
	}
	if o.newFolder != "" {
		_ = os.Remove(o.newFolder)
	}
}
