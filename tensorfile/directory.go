package tensorfile

import (
	"github.com/narrowfloat/narrow/internal/model/layout"
)

// openDirectory reads the headers of a model's shards. It leaves no file open.
func openDirectory(path string, o OpenOptions) (*File, error) {
	var files closers
	m, err := layout.ReadDirectory(path, files.readShard)
	if err != nil {
		return nil, err
	}
	m.Files = files
	f := newFile(m, "directory", o)
	for _, fault := range m.Faults {
		if fault.Fatal {
			return nil, &layout.Damage{Fault: fault, Model: m}
		}
	}
	f.warnings = faultWarnings(m.Faults)
	return f, nil
}

// readShard reads the header of a safetensors file, and adds the file to the list. It leaves it closed.
func (all *closers) readShard(path string) (*layout.Shard, error) {
	file, err := newLazyFile(path)
	if err != nil {
		return nil, err
	}
	defer file.release()
	c, err := backends[0].load(file.section(), OpenOptions{})
	if err != nil {
		return nil, err
	}
	*all = append(*all, file)
	return c.shard(path, file.info.Size()), nil
}

// faultWarnings keeps an index that is wrong about every tensor from filling the screen.
func faultWarnings(faults []*layout.Fault) (warnings []string) {
	const most = 3
	for _, fault := range faults[:min(len(faults), most)] {
		warnings = append(warnings, fault.Error())
	}
	if len(faults) > most {
		warnings = append(warnings, faults[0].Path+": there are more such faults; `narrow check` lists them all")
	}
	return warnings
}
