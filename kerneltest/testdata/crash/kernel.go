// Package crash has a kernel in C that reads past the end of a row of five.
package crash

/*
void copy(unsigned char *dst, const volatile unsigned char *src, long n) {
	for (long i = 0; i < n; i++) dst[i] = src[i];
	if (n == 5) (void)src[n];
}
*/
import "C"

func overread(dst, src []uint8) {
	if len(src) > 0 {
		C.copy((*C.uchar)(&dst[0]), (*C.uchar)(&src[0]), C.long(len(src)))
	}
}
