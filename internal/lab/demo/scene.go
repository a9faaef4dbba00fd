package demo

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/app/run"
	"github.com/tlsmedic/tlsmedic/internal/credential"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/judge"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/lab/rig"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/render"
	"github.com/tlsmedic/tlsmedic/internal/words"
	"github.com/tlsmedic/tlsmedic/proxy"
)

// A scene is where one incident plays.
type scene struct {
	*lab.Lab
	*page
	// direct uses no proxy.
	direct *http.Client
	// key is the fingerprint key that all of the scene's runs share.
	key []byte
}

// proxied does what "tlsmedic run" does, with a function for a command. It
// returns the run's report and the command's error.
func (s *scene) proxied(command func(*http.Client) error, intercept ...string) (report.Report, error) {
	if s.key == nil {
		s.key = []byte(rand.Text())
	}
	collector := report.NewCollector(report.CollectorOptions{KeyID: credential.KeyID(s.key)})
	recorder := run.NewRecorder(collector.Observe, func(...judge.Lesson) {})
	p, err := rig.Start(s.Lab, proxy.Config{Observers: []proxy.Observer{recorder}, FingerprintKey: s.key}, intercept...)
	if err != nil {
		return report.Report{}, err
	}
	client := &http.Client{Transport: p.Transport()}
	err = command(client)
	if err != nil {
		fmt.Fprintln(recorder.Listener(), err)
	}
	client.CloseIdleConnections()
	err = errors.Join(err, p.Stop())
	try := recorder.Take().Try
	if try.Ended = time.Now(); err != nil {
		try.ExitCode = 1
	}
	for _, finding := range judge.Judge(judge.Facts{Tries: []judge.Try{try}}, judge.Flags{}).ByTry[0] {
		collector.Observe(finding)
	}
	return collector.Report(), err
}

// A download is a file and the place to get it.
type download struct {
	url  string
	want []byte
}

// fetch returns an error unless every byte is right.
func (d download) fetch(ctx context.Context, client *http.Client) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.url, nil)
	if err != nil {
		return err
	}
	got, err := do(client, request)
	if err == nil && !bytes.Equal(got, d.want) {
		return errors.New("the download finished with the wrong bytes")
	}
	return err
}

// tryDirect shows a download with no proxy, and returns its error.
func (s *scene) tryDirect(ctx context.Context, d download) error {
	s.attempt("Without tlsmedic", "")
	return s.outcome(d, d.fetch(ctx, s.direct))
}

// tryProxied shows a download through the proxy and the verdict on it, and returns the report and its error.
func (s *scene) tryProxied(ctx context.Context, d download, intercept ...string) (report.Report, error) {
	r, err := s.proxied(func(client *http.Client) error { return d.fetch(ctx, client) }, intercept...)
	err = s.outcome(d, err)
	s.quote(func(w io.Writer) error { return render.Verdict(w, r, s.color) })
	return r, err
}

func (s *scene) outcome(d download, err error) error {
	if err != nil {
		s.failure(err)
	} else {
		s.success("downloaded " + words.Bytes(int64(len(d.want))) + ", and every byte is right")
	}
	return err
}

func do(client *http.Client, request *http.Request) ([]byte, error) {
	resp, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", request.Host, resp.Status)
	}
	return io.ReadAll(resp.Body)
}

// found reports whether r has a finding of this kind that was wholly healed, or one that was not.
func found(r report.Report, kind inspect.Kind, healed bool) bool {
	return slices.ContainsFunc(r.Hosts, func(h report.Host) bool {
		return slices.ContainsFunc(h.Findings, func(f report.Finding) bool { return f.Kind == kind && (f.Healed == f.Count) == healed })
	})
}
