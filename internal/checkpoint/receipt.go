package checkpoint

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"

	"github.com/narrowfloat/narrow/internal/layout"
)

// A receipt says that a shard is finished, and what was learnt on the way.
type receipt struct {
	Size int64
	// Boot is set if the shard was not flushed to disk. It may not have outlasted a restart of the machine.
	Boot                string
	Measured, Histogram bool
	Steps               []stepReceipt
}

type stepReceipt struct {
	Reason Reason
	Figures
}

// bootID is "" on a system that does not tell its restarts apart.
var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id)
})

func (d *directoryJob) putReceipt(shard int, size int64) error {
	r := receipt{Size: size, Measured: !d.Converter.SkipErrors, Histogram: d.Histograms}
	if !d.shared() {
		r.Boot = bootID()
	}
	for _, s := range d.byShard[shard] {
		r.Steps = append(r.Steps, stepReceipt{s.Reason, s.Figures})
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return d.area.putBytes(receiptDir, strconv.Itoa(shard), data)
}

// receiptFor returns nil unless the shard is finished, and still there.
func (d *directoryJob) receiptFor(shard int) *receipt {
	var r receipt
	data, err := os.ReadFile(d.area.path(receiptDir, strconv.Itoa(shard)))
	if err != nil || json.Unmarshal(data, &r) != nil ||
		len(r.Steps) != len(d.byShard[shard]) || r.Boot != "" && r.Boot != bootID() {
		return nil
	}
	if info, err := os.Stat(d.area.path(modelDir, d.model.Shards[shard].Name)); r.Size > 0 && (err != nil || info.Size() != r.Size) {
		return nil
	}
	return &r
}

// restore takes a shard's choices from its receipt, and its figures if they are all that this run wants.
// The caller then settles the plan.
func (d *directoryJob) restore(shard int, r *receipt) {
	enough := (r.Measured || d.Converter.SkipErrors) && (r.Histogram || !d.Histograms)
	for i, s := range d.byShard[shard] {
		if kept := r.Steps[i].Reason; kept != "" && s.Converted() {
			d.keep(s, kept)
		}
		if !s.measured && (enough || !s.Converted()) {
			s.Figures, s.measured = r.Steps[i].Figures, true
		}
	}
}

// survey looks at the input's files. It returns a digest of all that the shards' bytes depend on: the program,
// the options, and the shards and config of the input. It sets the stamp, which also covers the files to copy.
func (d *directoryJob) survey() (key string, err error) {
	if d.Copied, d.LeftOut, err = d.otherFiles(d.area.output); err != nil {
		return "", err
	}
	hash := sha256.New()
	if build, ok := debug.ReadBuildInfo(); ok {
		fmt.Fprintln(hash, build.Main.Version)
	}
	o, least := d.Options, "none"
	if o.MinSNR != nil {
		least = fmt.Sprint(*o.MinSNR)
	}
	fmt.Fprintf(hash, "%v %v %v %v %d %v %q %q %s\n", o.Target, o.Layout, o.ScaleRule,
		o.Converter.Rounding, o.Converter.Seed, o.Converter.Overflow, o.Only, o.Skip, least)

	sources := []string{layout.ConfigName, layout.ModelOptConfigName, d.model.IndexName}
	sources = slices.DeleteFunc(sources, func(name string) bool { return name == "" || !exists(filepath.Join(d.in.Path, name)) })
	for _, shard := range d.model.Shards {
		sources = append(sources, shard.Name)
	}
	digest := func(names []string) string {
		for _, name := range names {
			fmt.Fprintf(hash, "%q\n", name)
			err = cmp.Or(err, identify(hash, filepath.Join(d.in.Path, filepath.FromSlash(name))))
		}
		return hex.EncodeToString(hash.Sum(nil)[:10])
	}
	key = digest(sources)
	d.area.stamp = digest(d.Copied) + "\n"
	return key, err
}

// identify writes a file's size and time, and samples of it, since archives and images give all files one time.
func identify(w io.Writer, path string) error {
	const samples, sampleBytes = 16, 4096
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	fmt.Fprintln(w, info.Size(), info.ModTime().UnixNano())
	buffer := make([]byte, sampleBytes)
	step := max((info.Size()-sampleBytes)/(samples-1), sampleBytes)
	for at := int64(0); at < info.Size(); at += step {
		sample := io.NewSectionReader(file, at, sampleBytes)
		if _, err := io.CopyBuffer(w, sample, buffer); err != nil {
			return err
		}
	}
	return nil
}
