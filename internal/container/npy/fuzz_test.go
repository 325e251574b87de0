package npy

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"testing"
)

// FuzzArray requires that a file is either refused, or serves each of its bytes once.
func FuzzArray(f *testing.F) {
	f.Add("{'descr': '>f2', 'fortran_order': True, 'shape': (2, 3), }\n", []byte("abcdefghijkl"))
	f.Add(`{"shape":(2L,1,3,2),u'fortran_order':True,'descr':'|V1'}`, []byte("abcdefghijkl"))
	f.Add("{'descr': '<c8', 'fortran_order': False, 'shape': (), }\n", []byte("abcdefgh"))
	f.Fuzz(func(t *testing.T, header string, data []byte) {
		file := bytes.NewReader(slices.Concat(binary.LittleEndian.AppendUint32([]byte(magic+"\x02\x00"), uint32(len(header))), []byte(header), data))
		h, err := ReadHeader(file, file.Size())
		if err != nil {
			return
		}
		array := h.Data(file)
		defer array.Close()
		got, err := io.ReadAll(io.NewSectionReader(array, 0, h.Size))
		if slices.Sort(got); err != nil || !bytes.Equal(got, slices.Sorted(slices.Values(data))) {
			t.Errorf("%+v serves %q, %v", h, got, err)
		}
	})
}
