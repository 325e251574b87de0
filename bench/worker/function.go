//go:build linux

package main

import "errors"

func function([]string, []byte, []byte, int) (func(), error) { return nil, errors.ErrUnsupported }
