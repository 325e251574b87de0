// Package tensorfile reads and writes tensors, whatever the container.
//
// A path's extension, in any case, picks the container:
//
//	.safetensors  any number of named tensors, and metadata; also .sft
//	.npy          one NumPy array, named "data"
//	.npz          any number of named NumPy arrays
//	.csv, .tsv    one table of numbers, named "data"; also .txt
//	.bin, .raw    one tensor of bare values, named "data"
//	.pt, .pth     what torch.save wrote; also .ckpt, and .bin if no format is given; read only
//	.gguf         a model of llama.cpp, or any part of a split one; read only
//	.onnx         the initializers and constants of a model; read only
//
// [Open] also takes a model directory, whose shards it joins. In a quantized
// checkpoint, it finds the scales of each tensor and decodes with them.
// [ReadMatrix] gives such a tensor undecoded, for package block.
//
// [Open] reads and checks the headers, and [Read] gives a tensor's values. To
// stream a tensor of any size, [File.Data] and [Writer.Data] expose its
// canonical bytes: in C order, little-endian, and packed as in a [narrow.Array].
// They are the same for every container, however it stores them.
//
// A header may have 100,000,000 bytes, a file 1,000,000 tensors, and a tensor
// 64 dimensions. Open refuses a file that is truncated or has bytes after its last tensor, a repeated name,
// an unknown type, and byte ranges that overlap, leave a gap or disagree with a shape.
// Errors name the file, and quote any text that came from it.
//
// # Safetensors
//
// Output is laid out as the reference library does it, with every tensor aligned, and the same tensors and metadata
// always give the same bytes. Input may have an unpadded header, keys in any order, null metadata or a byte-order mark.
//
// ue4m3 is written as F8_E4M3, and so is read back as e4m3fn. A tensor of F4 needs an even number of elements,
// and one of F6 a multiple of 4. There is no type for tf32, e4m3b11fnuz, e4m3ieee, e3m4, mxint8, c128 or a custom format.
//
// # NumPy
//
// Versions 1 to 3 of npy are read, in either byte order and in C or Fortran order. Output is version 1, little-endian
// and in C order. Arrays of objects, records, strings, dates or long doubles are refused.
//
// A format that NumPy lacks is written as untyped bytes, such as "<V1", with a whole byte for a code of FP4 or FP6.
// Reading one takes [OpenOptions.Format], except that V2 is otherwise taken for bf16, with a warning. The "f1" that
// ml_dtypes writes is e5m2. tf32 is written as float32, and read back as that.
//
// The members of an npz may be stored or deflated, and each one's checksum is verified before its values are used.
// A member of objects or records may hold weights, so it is listed as u8, and reading it is an error.
// One of strings or times, or a file that is no array, is left out with a warning.
//
// # Raw files
//
// A raw file needs [OpenOptions.Format], so integers can be written to one but not read. A shape must account
// for every byte. Give one for packed codes that do not fill the last byte, whose padding would read as one more zero,
// and for values that happen to begin with the signature of another kind of file. tf32 takes 4 bytes.
//
// # Text tables
//
// The first 1,000 rows, or 256 KiB, decide how a table is read, whatever its extension. These are accepted:
//
//   - UTF-8, or UTF-16 with a byte-order mark, and headings in any 8-bit encoding; LF, CRLF or CR line ends.
//   - Commas, semicolons, tabs, "|" or runs of spaces between cells, which may be quoted.
//   - Numbers such as 1.5, 1,5, 1.5E-3, 1.5D+00, 0x1p-2, nan and inf, with thousands grouped by points, commas,
//     spaces or apostrophes.
//
// Titles, headers, blank rows and lines that start with "#" are skipped. So are empty columns at either side, R's row
// numbers, and first columns whose heading is empty or "Unnamed: 0", as that of pandas' index is.
//
// Where a table has two likely readings, the error names the line and the way out. If they differ in size,
// [OpenOptions.Shape] with the size that the error states accepts that reading. Where one is by far the usual one,
// Open takes it, with a warning. Writing the first cell with a point, as 0.0, marks a row or a column as data.
// An index that has a name, or no header above it, looks like data unless it counts from 0.
//
// Output has commas in .csv, tabs in .tsv and spaces in .txt, and no header. A vector is a column, and above two
// dimensions the last gives the columns. Each value has the fewest digits that give it exactly as a float64.
//
// # PyTorch
//
// Both the zip format and the older one are read, and nothing in their pickle is imported or run. The keys of nested
// dictionaries, lists and objects are joined by dots, a whole nn.Module gives its parameters and buffers, and a
// tensor alone is "data". A first key of state_dict, model_state_dict, model_state, model or module is dropped.
// The training state beside it is left out with a warning, unless [OpenOptions.Stored] is set. So, always, is whatever
// holds no tensor, NumPy arrays included.
//
// Tensors that share storage each have their own values. complex32 and the "bits" types are listed as bytes.
// As in torch, the checksums of stored data are not verified.
//
// # GGUF and ONNX
//
// The metadata of a GGUF file is its keys, but for arrays. A tensor that ComfyUI's converter has folded into rows of 256
// has its original shape. NVFP4 is decoded with the global scale that llama.cpp's converter may keep in "X.scale".
//
// The tensors of an ONNX model include those of its subgraphs; where siblings share a name, the second is "NAME#2".
// Strings and sparse tensors are not listed, and integers of 2 or 4 bits are listed as bytes. FP8 under a DequantizeLinear
// is decoded, and integers are listed as they are. A weight that package convert has narrowed keeps its original name.
//
// # Model directories
//
// The shards of a directory are the first of these that it has:
//
//  1. model.safetensors, unless the index names it among others.
//  2. The files that model.safetensors.index.json, or the only other such index, names, and the rest of their numbered series.
//  3. Every .safetensors file, but for hidden ones and Mistral's second copy, consolidated*; or every .sft file.
//  4. pytorch_model.bin, diffusion_pytorch_model.bin or adapter_model.bin, or the files that a *.bin.index.json names.
//  5. Every file of PyTorch, but for a trainer's, such as optimizer.pt.
//
// Symbolic links are followed, so a snapshot in a Hugging Face cache works. A missing or damaged shard, a malformed
// config or index, and a path outside the folder are errors. So is a tensor that is in no shard, or in two with no word
// from the index. One that is merely not where the index says is read, with a warning.
//
// A shard that is opened alone follows its model's config. It counts as a shard if an index in its folder or the one above
// names it, if its name is numbered, or if the config beside it declares a quantization.
//
// # Quantized checkpoints
//
// With the element q or integer code u, its block's scale s and zero point z, and the global scale g, a value is:
//
//	FP8, in any layout                 q × s
//	MX, in any layout                  q × 2^(s−127)
//	NVFP4 of compressed-tensors        q × (s ÷ g)
//	NVFP4 of ModelOpt and ComfyUI      q × (s × g), times any pre_quant_scale
//	AWQ, GPTQ, W4A16 and the like      (u − z) × s, in the groups of any g_idx
//	bitsandbytes NF4 and FP4           quant_map[u] × absmax
//	bitsandbytes int8                  u × SCB × (1/127)
//	MLX's affine mode                  u × s + bias, each step rounded to the type of s
//
// Each operation is rounded to float32. Integers decode to the bits that their own library gives on a CPU, and all but
// those of bitsandbytes need their config, which may also be quantize_config.json or quant_config.json.
//
//   - An FP8 block is 128×128 unless the config says otherwise. It is never inferred from the shape of the scales.
//   - ModelOpt's NVFP4 needs its config, and ComfyUI's its markers or metadata: they use the same names for different orders.
//   - The experts of gpt-oss are transposed to [experts, inputs, outputs] under transformers' names ("_blocks"),
//     and not under OpenAI's (".blocks").
//   - A matrix that ComfyUI has padded is cut to the length of its bias. Padded columns remain, since no file records them.
//   - The scales of activations and of the KV cache are listed as tensors.
//   - A scale beside a dense weight is not applied. The weight is refused if it seems to be codes that were cast without
//     their scale: its first 4,096 values are all exact in one FP8 format, and one has a magnitude of 16 or more.
package tensorfile
