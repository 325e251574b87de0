//go:build !purego

#include "textflag.h"

// func Get() uint64
TEXT ·Get(SB), NOSPLIT, $8-8
	STMXCSR (SP)
	MOVL    (SP), AX
	ANDL    $0xffc0, AX // the low six bits are exception flags
	MOVQ    AX, ret+0(FP)
	RET

// func Set(bits uint64)
TEXT ·Set(SB), NOSPLIT, $8-8
	MOVQ    bits+0(FP), AX
	MOVL    AX, (SP)
	LDMXCSR (SP)
	RET
