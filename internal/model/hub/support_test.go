package hub

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/narrowfloat/narrow/internal/model/hub/hubtest"
)

const root = "hf:/org/name"

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size), byte(size >> 8)}).Read(data)
	return data
}

// A testClient notes its waits, and does not sit through them.
type testClient struct {
	*Client
	mu    sync.Mutex
	waits []time.Duration
}

func newTestClient(t *testing.T) *testClient {
	t.Helper()
	client, err := NewClient()
	if err != nil {
		t.Fatal(err)
	}
	c := &testClient{Client: client}
	c.sleep = func(_ context.Context, d time.Duration) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.waits = append(c.waits, d)
		return nil
	}
	return c
}

func (c *testClient) tryMount(t *testing.T, address string) (*FS, error) {
	t.Helper()
	a, err := ParseAddress(address)
	if err != nil {
		t.Fatal(err)
	}
	snapshot, err := c.Pin(t.Context(), a)
	if err != nil {
		return nil, err
	}
	files := snapshot.FS(a)
	t.Cleanup(func() { _ = files.Close() })
	return files, nil
}

func (c *testClient) mount(t *testing.T) *FS {
	t.Helper()
	files, err := c.tryMount(t, hubtest.Address)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// read returns the error of pinning the model and reading the file "a", which must otherwise hold want.
func (c *testClient) read(t *testing.T, want []byte) error {
	t.Helper()
	files, err := c.tryMount(t, hubtest.Address)
	if err != nil {
		return err
	}
	got, err := fs.ReadFile(files, root+"/a")
	if err == nil && !bytes.Equal(got, want) {
		t.Errorf("read %d wrong bytes; want %d", len(got), len(want))
	}
	return err
}

func openAt(t *testing.T, files *FS, name string) io.ReaderAt {
	t.Helper()
	file, err := files.Open(root + "/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return file.(io.ReaderAt)
}

func checkRead(t *testing.T, file io.ReaderAt, data []byte, offset, size int) {
	t.Helper()
	want := data[offset:min(offset+size, len(data))]
	got := make([]byte, len(want))
	if _, err := file.ReadAt(got, int64(offset)); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%d bytes at %d are wrong; error %v", len(want), offset, err)
	}
}

// checkError also checks that the error keeps the secrets.
func checkError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
		t.Errorf("the error is %v; want one with %q, and no secret", err, want)
	}
}
