// Api writes the exported declarations of a module as a module of stubs, which a person can read and apidiff can load.
//
//	api MODULE OUT
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: api MODULE OUT")
	}
	if err := record(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func record(module, out string) error {
	all, err := packages.Load(&packages.Config{Dir: module, Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}, "./...")
	if err != nil {
		return err
	}
	if packages.PrintErrors(all) > 0 || len(all) == 0 {
		return errors.New("the module does not compile")
	}
	root := all[0].Module
	files := map[string][]byte{"go.mod": fmt.Appendf(nil, "module %s\n\ngo %s\n", root.Path, root.GoVersion)}
	for _, p := range all {
		folder := strings.TrimPrefix(p.PkgPath, root.Path)
		if p.Name == "main" || isPrivate(folder) {
			continue
		}
		if files[filepath.Join(folder, p.Name+".go")], err = stub(p.Types); err != nil {
			return fmt.Errorf("%s: %w", p.PkgPath, err)
		}
	}
	for name, data := range files {
		path := filepath.Join(out, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, data, 0o666)); err != nil {
			return err
		}
	}
	return nil
}

// isPrivate reports whether a folder holds no API. Examples can be imported, but are there to be read.
func isPrivate(folder string) bool {
	return slices.Contains(strings.Split(folder, "/"), "internal") || strings.HasPrefix(folder, "/examples/")
}
