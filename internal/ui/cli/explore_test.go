//go:build unix

package cli

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestExploreServesUntilStopped(t *testing.T) {
	p := newProcess(t, "", "explore")
	printed, stdout, err := os.Pipe()
	check(t, err)
	defer printed.Close()
	p.Stdout = stdout
	check(t, p.Start())
	check(t, stdout.Close())
	url, err := bufio.NewReader(printed).ReadString('\n')
	check(t, err)
	if !strings.HasPrefix(url, "http://127.0.0.1:") {
		t.Fatalf("the URL is %q", url)
	}

	response, err := http.Get(strings.TrimSpace(url))
	check(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	check(t, err)
	matches(t, string(page), "<title>narrow explore</title>")

	check(t, p.Process.Signal(syscall.SIGTERM))
	p.ends(t, "signal: terminated")
}

func TestExploreRefusesAnAddress(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer taken.Close()
	_, stderr := run(t, 2, "explore --addr "+taken.Addr().String())
	matches(t, stderr, "address already in use; choose another --addr")
	_, stderr = run(t, 2, "explore --addr 99999")
	matches(t, stderr, "want a port up to 65535")
}
