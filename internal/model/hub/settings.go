package hub

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// settings are what the environment tells the standard client.
type settings struct {
	endpoint  *url.URL
	token     string
	cache     string
	isOffline bool
	// How long the Hub may be silent about a revision, and in the course of a file.
	revisionTimeout, downloadTimeout time.Duration
}

func readSettings() (s settings, err error) {
	home := pathSetting(filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache"), "huggingface"), "HF_HOME")
	s.cache = pathSetting(filepath.Join(home, "hub"), "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")
	s.isOffline = isTrue(firstSet("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"))

	s.endpoint, err = url.Parse(strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"))
	if err != nil || !isWeb(s.endpoint) {
		return s, errors.New("HF_ENDPOINT is no URL such as https://huggingface.co") // it may hold a password
	}
	var errs [3]error
	if !s.isOffline && !isTrue(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		s.token, errs[0] = readToken(pathSetting(filepath.Join(home, "token"), "HF_TOKEN_PATH"))
	}
	s.revisionTimeout, errs[1] = timeoutSetting("HF_HUB_ETAG_TIMEOUT")
	s.downloadTimeout, errs[2] = timeoutSetting("HF_HUB_DOWNLOAD_TIMEOUT")
	return s, cmp.Or(errs[:]...)
}

// firstSet returns the value of the first of some variables that has one.
func firstSet(names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, os.Getenv(name))
	}
	return value
}

func isTrue(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

func isWeb(u *url.URL) bool { return (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" }

// pathSetting expands "~" and variables, as a path from a Dockerfile or a .env file needs.
func pathSetting(otherwise string, names ...string) string {
	path := cmp.Or(firstSet(names...), otherwise)
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(filepath.ToSlash(path)+"/", "~/") {
		path = home + path[1:]
	}
	return os.Expand(path, func(name string) string { return cmp.Or(os.Getenv(name), "$"+name) })
}

func timeoutSetting(name string) (time.Duration, error) {
	seconds, err := strconv.ParseUint(strings.TrimSpace(cmp.Or(os.Getenv(name), "0")), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is %q; want a whole number of seconds", name, os.Getenv(name))
	}
	const usual, forEver = 10, 1 << 32
	return time.Duration(min(cmp.Or(seconds, usual), forEver)) * time.Second, nil
}

// readToken returns the token of the environment, or else that of a file, or else "".
func readToken(path string) (string, error) {
	token, origin := strings.TrimSpace(firstSet("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN")), "HF_TOKEN"
	if token == "" {
		text, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("the token cannot be read: %w", err)
		}
		token, origin = strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")), path
	}
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", fmt.Errorf("%s has characters that no token has", origin)
	}
	return token, nil
}

// proxyFor adds ALL_PROXY, which the standard client follows, to the variables that package http knows.
func proxyFor(request *http.Request) (*url.URL, error) {
	all, own := firstSet("all_proxy", "ALL_PROXY"), request.URL.Scheme+"_proxy"
	if all == "" || firstSet(own, strings.ToUpper(own)) != "" {
		return http.ProxyFromEnvironment(request)
	}
	for exempt := range strings.SplitSeq(firstSet("no_proxy", "NO_PROXY"), ",") {
		exempt = strings.TrimPrefix(strings.TrimSpace(exempt), ".")
		if exempt == "*" || exempt == request.URL.Host || strings.HasSuffix("."+request.URL.Hostname(), "."+exempt) {
			return nil, nil
		}
	}
	if !strings.Contains(all, "://") {
		all = "http://" + all
	}
	proxy, err := url.Parse(all)
	if err != nil {
		return nil, errors.New("ALL_PROXY is no URL") // it may hold a password
	}
	return proxy, nil
}
