package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/narrowfloat/narrow/internal/base/lazy"
)

const (
	longestAnswer = 32 << 20
	mostListPages = 1000 // the Hub puts 1,000 files on each
	// listTimeout is the least time that the Hub is given to list a commit, which is slow for a large one.
	listTimeout = time.Minute
)

func (c *Client) apiURL(repo, question, revision string) *url.URL {
	org, name, _ := strings.Cut(repo, "/")
	return c.urlOf("api", "models", org, name, question, revision)
}

// ask returns the whole answer to a query.
func (c *Client) ask(ctx context.Context, q query) ([]byte, http.Header, error) {
	response, err := c.get(ctx, q)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, longestAnswer+1))
	if len(text) > longestAnswer {
		err = fmt.Errorf("the answer of %s is over the limit of %d bytes", c.endpoint.Host, longestAnswer)
	}
	return text, response.Header, err
}

func (c *Client) notTheHub() error {
	return fmt.Errorf("%s does not answer as the Hub does", c.endpoint.Host)
}

// askCommit returns the commit that a revision stands for now. It asks only once.
func (c *Client) askCommit(ctx context.Context, a Address) (string, error) {
	text, _, err := c.ask(ctx, query{url: c.apiURL(a.repo, "revision", a.revision), timeout: c.revisionTimeout})
	if err != nil {
		return "", err
	}
	var model struct {
		Commit string `json:"sha"`
	}
	if json.Unmarshal(text, &model) != nil || !hashPattern().MatchString(model.Commit) {
		return "", c.notTheHub()
	}
	return model.Commit, nil
}

// askFiles lists the files of a commit.
func (c *Client) askFiles(ctx context.Context, repo, commit string, insist retrier) (files []*entry, err error) {
	q := query{url: c.apiURL(repo, "tree", commit), timeout: max(c.revisionTimeout, listTimeout)}
	q.url.RawQuery = "recursive=true&expand=false"
	for pages := 0; q.url.RawQuery != ""; pages++ {
		var text []byte
		var header http.Header
		err := insist(ctx, func() (err error) {
			text, header, err = c.ask(ctx, q)
			return err
		})
		if err != nil {
			return nil, err
		}
		page, ok := parseFiles(text)
		if files = append(files, page...); !ok {
			return nil, c.notTheHub()
		}
		if len(files) > mostEntries || pages == mostListPages {
			return nil, errTooManyFiles
		}
		// Only the query is taken from the link, since a mirror passes on links to the Hub itself.
		next := *q.url
		next.RawQuery = nextQuery(header)
		q.url = &next
	}
	return files, nil
}

func parseFiles(text []byte) (files []*entry, ok bool) {
	var listed []struct {
		Type, Path, OID string
		Size            int64
		LFS             struct{ OID string }
	}
	if json.Unmarshal(text, &listed) != nil {
		return nil, false
	}
	for _, e := range listed {
		if e.Type == "file" {
			files = append(files, newFile(e.Path, e.Size, e.LFS.OID, e.OID))
		}
	}
	return files, true
}

var nextLink = lazy.Regexp(`<[^>?]*\?([!-;=?-~]+)>[^<]*;\s*rel="?next\b`)

// nextQuery returns the query of the next page, or "" after the last.
func nextQuery(header http.Header) string {
	if link := nextLink().FindStringSubmatch(strings.Join(header.Values("Link"), ",")); link != nil {
		return link[1]
	}
	return ""
}
