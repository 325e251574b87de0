//go:build !purego

#include "textflag.h"

// func Get() uint64
TEXT ·Get(SB), NOSPLIT, $0-8
	MRS  FPCR, R0
	MOVD R0, ret+0(FP)
	RET

// func Set(bits uint64)
TEXT ·Set(SB), NOSPLIT, $0-8
	MOVD bits+0(FP), R0
	MSR  R0, FPCR
	RET
