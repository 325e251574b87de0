package checkpoint

import (
	"cmp"
	"crypto/rand"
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

	"github.com/narrowfloat/narrow/internal/model/layout"
	"github.com/narrowfloat/narrow/internal/pipeline/staging"
)

// A receipt says that a shard is finished, and what was learnt on the way.
type receipt struct {
	File *staging.Fingerprint // nil for a shard that is left out
	// Boot is set if the shard was not synced. It may not have outlasted a restart of the machine.
	Boot                string
	Measured, Histogram bool
	Steps               []stepReceipt
}

type stepReceipt struct {
	Reason Reason
	Figures
}

// bootID names the time since the machine started or, on a system that does not tell, since this process did.
var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return cmp.Or(string(id), rand.Text())
})

func (d *directoryJob) putReceipt(shard int, file *staging.Fingerprint) error {
	r := receipt{File: file, Measured: !d.Converter.SkipErrors, Histogram: d.Histograms}
	if !d.syncsShards() {
		r.Boot = bootID()
	}
	for _, s := range d.byShard[shard] {
		r.Steps = append(r.Steps, stepReceipt{s.Reason, s.Figures})
	}
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return d.area.PutReceipt(strconv.Itoa(shard), data)
}

// receiptFor returns nil unless the shard is finished, and still there.
func (d *directoryJob) receiptFor(shard int) *receipt {
	var r receipt
	data, err := d.area.Receipt(strconv.Itoa(shard))
	if err != nil || json.Unmarshal(data, &r) != nil ||
		len(r.Steps) != len(d.byShard[shard]) || r.Boot != "" && r.Boot != bootID() {
		return nil
	}
	if r.File == nil {
		return &r
	}
	if found, err := d.area.Fingerprint(d.model.Shards[shard].Name); err != nil || found != *r.File {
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
// the options, and the shards and config of the input. The job is a digest that also covers the files to copy.
func (d *directoryJob) survey() (key, job string, err error) {
	if d.Copied, d.LeftOut, err = d.otherFiles(d.area.Output); err != nil {
		return "", "", err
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

	digest := func(names []string) string {
		for _, name := range names {
			fmt.Fprintf(hash, "%q\n", name)
			err = cmp.Or(err, identify(hash, filepath.Join(d.in.Path, filepath.FromSlash(name))))
		}
		return hex.EncodeToString(hash.Sum(nil)[:10])
	}
	key = digest(d.sources())
	job = digest(d.Copied)
	return key, job, err
}

// sources lists the input's files that the shards' bytes depend on.
func (d *directoryJob) sources() []string {
	names := []string{layout.ConfigName, layout.ModelOptConfigName, d.model.IndexName}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || !exists(filepath.Join(d.in.Path, name)) })
	for _, shard := range d.model.Shards {
		names = append(names, shard.Name)
	}
	return names
}

// identify writes a file's time, and samples of it too, since archives and images give all files one time.
func identify(w io.Writer, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	fingerprint, err := staging.FingerprintOf(path)
	fmt.Fprintln(w, info.ModTime().UnixNano(), fingerprint)
	return err
}
