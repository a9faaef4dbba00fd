package run

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/app/handover"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/render"
	"github.com/tlsmedic/tlsmedic/internal/textfile"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

// Outputs says what is written when the command has ended, beside the verdict.
type Outputs struct {
	// Reports are paths whose endings name a format.
	Reports     []string
	MetricsFile string
	PushURL     string
	// ReportTo is the "serve" that takes the records. Nil means a parent that is one.
	ReportTo *url.URL
	// Color is for stderr.
	Color bool
}

// publish writes every output that it can. None of them changes the exit code.
func (r *runner) publish(end ending) {
	j := r.job
	r.app.Collector.SetRun(end.run)
	r.app.Metrics.ObserveRun(end.run.Who(), end.run.Labels, nil)
	for range end.undelivered {
		r.app.Observe(inspect.Notice{Reason: "undelivered"})
	}
	seen := r.app.Collector.Report()
	var failures []error
	// Files come first, since a blocked stderr would hold them up.
	for _, path := range j.Outputs.Reports {
		failures = append(failures, writeReport(path, seen))
	}
	if j.Outputs.MetricsFile != "" {
		failures = append(failures, r.app.Metrics.WriteFile(j.Outputs.MetricsFile))
	}

	if end.Code != 0 {
		j.Console.speakUp()
	}
	if end.undelivered > 0 {
		j.Console.say("some of what the command sent was LOST: the proxy stopped before it had reached the server, on %s", words.Count(end.undelivered, "connection"))
	}
	switch {
	case end.Err != nil:
		j.Console.say("%v", end.Err)
	case len(seen.Hosts) == 0 && len(seen.Notices) == 0 && end.run.Account.Cause == "":
		j.Console.say("no connection reached the proxy; if the command went online, it ignores HTTPS_PROXY or has a proxy setting of its own")
	default:
		j.conclude(seen, end)
	}
	failures = append(failures, render.PublishToCI(j.Env.Get, j.Console, seen))
	failures = append(failures, r.sender.Send(handover.NewMessage(end.run, &r.tally)))
	if j.Outputs.PushURL != "" {
		failures = append(failures, r.app.Metrics.Push(context.Background(), j.Outputs.PushURL))
	}
	for _, err := range failures {
		if err != nil {
			j.Console.say("%v", err)
		}
	}
}

// conclude writes the verdict, and after a failure its account and the next step.
func (j Job) conclude(r report.Report, end ending) {
	_ = render.Verdict(j.Console, r, j.Outputs.Color) // There is nowhere left to report to.
	account := end.verdict.Account
	if account.Cause == "" {
		return
	}
	fmt.Fprintf(j.Console, "\n  The command failed with exit code %d. %s\n", end.Code, words.Clean(account.Summary))
	advised := j.advise(end.verdict)
	switch {
	case account.Command != "" && (!advised || end.verdict.Recover):
		fmt.Fprintf(j.Console, "\n  %s:\n\n      %s\n", account.Advice, words.Clean(account.Command))
	case account.Advice != "" && !advised:
		fmt.Fprintf(j.Console, "\n  %s\n", words.Clean(account.Advice))
	case !advised:
		j.hintAtClientCertificates(r)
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
