package destination

import (
	"io/fs"

	"github.com/narrowfloat/narrow/internal/pipeline/plan"
)

// SizeOf returns the most bytes that all the files of an output have together, once Check has passed.
// It is exact for GGUF, and otherwise a little too much for each tensor and file.
func SizeOf(d Destination, p *plan.Plan) (size int64, err error) {
	if file, ok := d.(*ggufFile); ok {
		_, size, err = file.header(p).Encode()
		return size, err
	}
	// What a header and an index have for a tensor, and a stamp for a file, besides the names.
	const forTensor, forDimension, forFile = 96, 8, 256
	for _, piece := range d.Pieces(p) {
		shard := piece.Shards[0]
		size += forFile + int64(len(shard.Name))
		for _, h := range p.FileHeaders(piece.Steps, piece.Shards...) {
			size += h.Size() + int64(forTensor+forDimension*len(h.Shape)+2*len(h.Name)+len(shard.Name))
		}
		metadata, _ := p.Metadata(p.Model.Metadata(), piece.Steps)
		for key, value := range metadata {
			size += 2 * int64(len(key)+len(value)+forDimension) // JSON may have to escape it
		}
	}
	dir, ok := d.(*directory)
	if !ok {
		return size, nil
	}
	for _, name := range dir.copied {
		info, err := fs.Stat(dir.model.FS, inputPath(dir.model, name))
		if err != nil {
			return 0, err
		}
		size += info.Size() + forFile + int64(len(name))
	}
	config, err := p.Config()
	if err != nil {
		return 0, err
	}
	text, err := config.Encode()
	if p.HasModelOptConfig() {
		size += int64(len(text)) + forFile
	}
	return size + int64(len(text)) + 2*forFile, err
}
