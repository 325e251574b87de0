module github.com/narrowfloat/narrow

go 1.26.0
