package main

// #include "for_python.h"
// extern char **environ;
import "C"

import (
	"os"
	"strings"
	"time"
	"unsafe"

	"github.com/narrowfloat/narrow/internal/binding"
)

//export narrowGoJobStart
func narrowGoJobStart(kind, request *C.char, arrays *C.narrow_array, count C.size_t, job *C.uint64_t) C.narrow_status {
	return call(func() error {
		var a arguments
		var views []*binding.Array
		for _, array := range listOf(&a, "arrays", arrays, count) {
			views = append(views, a.array("an array", &array))
		}
		if a.require("job", job != nil); a.err != nil {
			return a.err
		}
		followEnvironment()
		handle, err := binding.Start(C.GoString(kind), []byte(C.GoString(request)), views)
		*job = C.uint64_t(handle)
		return err
	})
}

//export narrowGoJobWait
func narrowGoJobWait(job C.uint64_t, milliseconds C.int) C.narrow_status {
	return call(func() error {
		reply, err := binding.Wait(binding.Handle(job), time.Duration(milliseconds)*time.Millisecond)
		setMessage(string(reply))
		return err
	})
}

//export narrowGoHandleClose
func narrowGoHandleClose(handle C.uint64_t) C.narrow_status {
	return call(binding.Handle(handle).Close)
}

// followEnvironment brings Go's copy of the environment up to date. It is that of the process's start, and so lacks
// what a notebook has since put in os.environ, such as HF_TOKEN or HF_HUB_OFFLINE.
func followEnvironment() {
	current := map[string]string{}
	for entry := C.environ; entry != nil && *entry != nil; entry = (**C.char)(unsafe.Add(unsafe.Pointer(entry), unsafe.Sizeof(*entry))) {
		name, value, _ := strings.Cut(C.GoString(*entry), "=")
		if current[name] = value; os.Getenv(name) != value {
			_ = os.Setenv(name, value) // it fails only for a name that nothing can look up
		}
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if _, isSet := current[name]; !isSet {
			_ = os.Unsetenv(name) // likewise
		}
	}
}
