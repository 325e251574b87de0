// This module has no code. It keeps the Go files that some npm packages carry out of the main module's ./... pattern.
module github.com/narrowfloat/narrow/tools/web

go 1.26.0
