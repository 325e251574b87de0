package simd

//go:generate go run -C gen . -family wide
//go:generate go run -C gen . -family encode
//go:generate go run -C gen . -family decode
//go:generate go run -C gen . -family nibble
//go:generate go run -C gen . -family measure
//go:generate go run -C gen . -family dot
