//go:build linux

package main

import "errors"

func scaled([]string, []byte, []byte, int) (func(), error) { return nil, errors.ErrUnsupported }
