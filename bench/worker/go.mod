// A module of its own, so that the library does not depend on its peer.
module github.com/narrowfloat/narrow/bench/worker

go 1.26.0

require (
	github.com/narrowfloat/narrow v0.0.0
	github.com/x448/float16 v0.8.4
	golang.org/x/sys v0.50.0
)

require (
	github.com/dustin/go-humanize v1.1.0 // indirect
	golang.org/x/text v0.44.0 // indirect
)

replace github.com/narrowfloat/narrow => ../..
