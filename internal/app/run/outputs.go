package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/app/handover"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/ci"
	"github.com/tlsmedic/tlsmedic/internal/report/render"
	"github.com/tlsmedic/tlsmedic/internal/report/words"
	"github.com/tlsmedic/tlsmedic/internal/textfile"
)

// Outputs says what is written when the command has ended, beside the verdict.
type Outputs struct {
	// Reports are paths whose endings name a format.
	Reports     []string
	MetricsFile string
	PushURL     string
	// ReportTo is the "serve" that takes the records. Nil means a parent that is one.
	ReportTo *url.URL
	// Terminal and Color describe stderr.
	Terminal, Color bool
}

// publish writes every output that it can. None of them changes the exit code.
func (j Job) publish(s *session, end ending) {
	s.app.Collector.SetRun(end.run)
	for range end.undelivered {
		s.app.Observe(inspect.Notice{Reason: "undelivered"})
	}
	r := s.app.Collector.Report()
	var failures []error
	// Files come first, since a blocked stderr would hold them up.
	for _, path := range j.Outputs.Reports {
		failures = append(failures, writeReport(path, r))
	}
	if j.Outputs.MetricsFile != "" {
		failures = append(failures, s.app.Metrics.WriteFile(j.Outputs.MetricsFile))
	}

	if end.Code != 0 {
		j.Console.speakUp()
	}
	if end.undelivered > 0 {
		j.Console.say("some of what the command sent was LOST: the proxy stopped while a server was still reading, on %s", words.Count(end.undelivered, "connection"))
	}
	switch {
	case end.Err != nil:
		j.Console.say("%v", end.Err)
	case len(r.Hosts) == 0 && len(r.Notices) == 0:
		j.Console.say("no connection reached the proxy; if the command went online, it ignores HTTPS_PROXY or has a proxy setting of its own")
	default:
		_ = render.Verdict(j.Console, r, j.Outputs.Color) // there is nowhere left to report to
		if end.Code != 0 && !end.Signalled {
			j.advise(s, r)
		}
	}
	failures = append(failures, ci.Publish(j.Env.Get, j.Console, r))
	failures = append(failures, s.sender.Send(handover.NewMessage(end.run, end.findings, &s.ledger.traffic)))
	if j.Outputs.PushURL != "" {
		failures = append(failures, s.app.Metrics.Push(context.Background(), j.Outputs.PushURL))
	}
	for _, err := range failures {
		if err != nil {
			j.Console.say("%v", err)
		}
	}
}

func writeReport(path string, r report.Report) error {
	format, err := render.FormatOf(path)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := render.Write(&text, r, format, false); err != nil {
		return err
	}
	// The command may have cleaned the folder away.
	_ = os.MkdirAll(filepath.Dir(path), 0o777)
	if err := os.WriteFile(path, text.Bytes(), 0o666); err != nil {
		return fmt.Errorf("cannot write the report %s: %w", path, textfile.Cause(err))
	}
	return nil
}

// CheckWritable tells before a long command whether path can be written after it. It leaves the file as it is.
func CheckWritable(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		file, err := os.CreateTemp(filepath.Dir(path), ".tlsmedic-*")
		if errors.Is(err, os.ErrNotExist) {
			return errors.New("its folder does not exist; make it first")
		} else if err != nil {
			return fmt.Errorf("%w; choose a folder that you can write to", textfile.Cause(err))
		}
		file.Close()
		return os.Remove(file.Name())
	case info.IsDir():
		return errors.New("it is a folder; name a file")
	case info.Mode().IsRegular():
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return fmt.Errorf("%w; choose a file that you can write to", textfile.Cause(err))
		}
		return file.Close()
	}
	return nil
}

// CheckPushURL returns typed if it can name a Pushgateway. Its error never repeats it.
func CheckPushURL(typed string) (string, error) {
	_, err := parseURL(typed, "http://pushgateway:9091")
	return typed, err
}

// ParseReportTo reads the proxy address of a "serve". It returns nil for "". Its error never repeats typed.
func ParseReportTo(typed string) (*url.URL, error) {
	u, err := parseURL(typed, "http://tlsmedic.ci:"+defaultProxyPort)
	if u != nil && u.Port() == "" && u.Scheme == "http" {
		u.Host = net.JoinHostPort(u.Hostname(), defaultProxyPort)
	}
	return u, err
}

// defaultProxyPort is that of "serve".
const defaultProxyPort = "8899"

func parseURL(typed, example string) (*url.URL, error) {
	if typed == "" {
		return nil, nil
	}
	if !strings.Contains(typed, "://") {
		typed = "http://" + typed
	}
	u, err := url.Parse(typed)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("give a URL such as " + example + ", and percent-encode any @ / ? # or % in a password")
	}
	return u, nil
}
