//go:build !linux

package model

func preferHugePages([]byte) {}
