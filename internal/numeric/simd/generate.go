package simd

//go:generate go run -C gen . -family wide
//go:generate go run -C gen . -family encode
//go:generate go run -C gen . -family truncate
//go:generate go run -C gen . -family decode
//go:generate go run -C gen . -family nibble
//go:generate go run -C gen . -family measure
//go:generate go run -C gen . -family dot
//go:generate go run -C gen . -family quantize
//go:generate go run -C gen . -family lookahead
//go:generate go run -C gen . -family dequantize
//go:generate go run -C gen . -family scaleddot
//go:generate go run -C gen . -family arithmetic
//go:generate go run -C gen . -family logb
//go:generate go run -C gen . -family lookup
//go:generate go run -C gen . -family lanes
//go:generate go run -C gen . -family product
//go:generate go run -C gen . -family activation
//go:generate go run -C gen . -family ggml
//go:generate go run -C gen . -family groups
//go:generate go run -C gen . -family aligned
//go:generate go run -C gen . -family turn
//go:generate go run -C gen . -family sift
//go:generate go run -C gen . -family fit
//go:generate go run -C gen ./neon
