package serve

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/render"
)

var (
	//go:embed patch.js
	patchScript string
	//go:embed live.js
	pageScript string

	liveScript = patchScript + pageScript
)

// A timeRange is a value of the query's "since". The list is fixed, since each costs a reading of the history.
type timeRange struct {
	name, title string
	// span is 0 for all that this process has seen.
	span time.Duration
}

const (
	day = 24 * time.Hour
	// The page opens on the last day, and the JSON on what this process has seen.
	pageRange, jsonRange = "24h", "start"
)

var ranges = []timeRange{
	{"1h", "Hour", time.Hour}, {"24h", "Day", day}, {"7d", "Week", 7 * day}, {"31d", "Month", 31 * day}, {"start", "Since start", 0},
}

// rangeOf answers the request itself if it names no range.
func rangeOf(w http.ResponseWriter, r *http.Request, usual string) (chosen timeRange, ok bool) {
	name := cmp.Or(r.URL.Query().Get("since"), usual)
	i := slices.IndexFunc(ranges, func(t timeRange) bool { return t.name == name })
	if i < 0 {
		http.Error(w, "Give since=1h, 24h, 7d, 31d or start. For another time, use: tlsmedic report --since", http.StatusBadRequest)
		return chosen, false
	}
	return ranges[i], true
}

// reportOf returns this process's report along with any error.
func (c Admin) reportOf(span time.Duration) (report.Report, error) {
	live := c.Report()
	if span == 0 {
		return live, nil
	}
	stored, err := c.History(span)
	if err != nil {
		return live, err
	}
	copyCredentials(&stored, live)
	return stored, nil
}

// copyCredentials adds what the history does not keep.
func copyCredentials(stored *report.Report, live report.Report) {
	stored.KeyID = live.KeyID
	hosts := map[inspect.Target]*report.Host{}
	for i, h := range stored.Hosts {
		hosts[h.Target] = &stored.Hosts[i]
	}
	for _, h := range live.Hosts {
		if same := hosts[h.Target]; same != nil {
			same.Credentials, same.Minted = h.Credentials, h.Minted
		}
	}
}

func (c Admin) serveJSON(w http.ResponseWriter, r *http.Request) {
	chosen, ok := rangeOf(w, r, jsonRange)
	if !ok {
		return
	}
	shown, err := c.reportOf(chosen.span)
	if err != nil {
		http.Error(w, "The history is not being kept. The proxy's log says why.", http.StatusServiceUnavailable)
		return
	}
	serveDocument(w, r, "application/json", func(out io.Writer) error { return render.Write(out, shown, render.JSON, false) })
}

func (c Admin) servePage(w http.ResponseWriter, r *http.Request) {
	chosen, ok := rangeOf(w, r, pageRange)
	if !ok {
		return
	}
	page := render.Page{Script: liveScript, Proxy: c.Proxy}
	for _, t := range ranges {
		page.Ranges = append(page.Ranges, render.Range{Name: t.name, Title: t.title, Current: t == chosen})
	}
	shown, err := c.reportOf(chosen.span)
	if err != nil {
		page.Caveat = "The history is not being kept, so this shows only what the proxy has seen since it started. Its log says why."
	}
	serveDocument(w, r, "text/html; charset=utf-8", func(out io.Writer) error { return page.Write(out, shown) })
}

// serveDocument serves what write writes, with an ETag that spares a page the work of an unchanged one.
func serveDocument(w http.ResponseWriter, r *http.Request, contentType string, write func(io.Writer) error) {
	var body bytes.Buffer
	if err := write(&body); err != nil {
		http.Error(w, "cannot write the report", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("ETag", fmt.Sprintf(`"%.16x"`, sha256.Sum256(body.Bytes())))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body.Bytes()))
}
