package render

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// This file puts a report where the reader of a failed job looks first: in the
// summary and the annotations of GitHub Actions and Azure Pipelines.

const (
	// findingLimit leaves the command some of the ten errors and ten warnings that GitHub shows for a step.
	findingLimit = 5
	// messageLimit is below the 4,096 characters that GitHub keeps of an annotation.
	messageLimit = 2000
	// summaryLimit is half of the 1 MiB past which GitHub drops a step's summary, the command's own part included.
	summaryLimit = 512 << 10
)

// PublishToCI writes commands to log, and a summary to a file, for the CI service
// that getenv tells of. Elsewhere it does nothing.
func PublishToCI(getenv func(string) string, log io.Writer, r report.Report) error {
	var github, azure error
	if isSet(getenv, "GITHUB_ACTIONS") {
		github = publishGitHub(getenv("GITHUB_STEP_SUMMARY"), log, r)
	}
	if isSet(getenv, "TF_BUILD") {
		azure = publishAzure(cmp.Or(getenv("AGENT_TEMPDIRECTORY"), os.TempDir()), log, r)
	}
	return errors.Join(github, azure)
}

// An annotation is a pattern or a finding. Its text is clean.
type annotation struct {
	health         report.Health
	title, message string
}

func annotations(r report.Report) (all []annotation) {
	add := func(health report.Health, title string, message ...string) {
		all = append(all, annotation{health, sanitize.Text("tlsmedic: " + title), sanitize.Line(strings.Join(message, " "), messageLimit)})
	}
	if a := accountOf(r); a.Command != "" {
		add(report.Failed, "the command failed", a.Summary, a.Advice, a.Command)
	}
	for _, p := range r.Patterns {
		if p.Severity != inspect.Info {
			add(report.Suspect, "a pattern across hosts", p.Summary)
		}
	}
	items, _ := r.Highlights(findingLimit)
	for _, i := range items {
		title := fmt.Sprintf("%s on %s", i.Kind, i.Name())
		switch {
		case i.Health == report.Healed:
			add(i.Health, "healed "+title, i.Sentence())
		case i.Command != "":
			add(i.Health, title, i.Sentence(), i.Advice, "Run:", i.Command)
		default:
			add(i.Health, title, i.Sentence(), i.Advice)
		}
	}
	return all
}

func publishGitHub(summaryPath string, log io.Writer, r report.Report) error {
	levels := map[report.Health]string{report.Failed: "error", report.Suspect: "warning", report.Healed: "notice"}
	property := strings.NewReplacer(":", "%3A", ",", "%2C")
	var commands strings.Builder
	for _, a := range annotations(r) {
		fmt.Fprintf(&commands, "::%s title=%s::%s\n", levels[a.health], property.Replace(sanitize.GitHub(a.title)), sanitize.GitHub(a.message))
	}
	_, logErr := io.WriteString(log, commands.String())
	if summaryPath == "" {
		return logErr
	}
	file, err := os.OpenFile(summaryPath, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err == nil {
		err = writeSummary(file, r)
	}
	if err != nil {
		return fmt.Errorf("cannot add the report to GITHUB_STEP_SUMMARY: %w", err)
	}
	return logErr
}

func publishAzure(dir string, log io.Writer, r report.Report) error {
	var commands strings.Builder
	for _, a := range annotations(r) {
		level := "warning" // Azure has nothing milder
		if a.health == report.Failed {
			level = "error"
		}
		fmt.Fprintf(&commands, "##vso[task.logissue type=%s]%s\n", level, sanitize.Azure(a.title+": "+a.message))
	}
	// The agent uploads the file after the line is read, so it has to outlive this process.
	// It shows the file's name as the summary's title.
	var file *os.File
	dir, err := os.MkdirTemp(dir, "tlsmedic-")
	if err == nil {
		file, err = os.Create(filepath.Join(dir, "tlsmedic.md"))
	}
	if err == nil {
		err = writeSummary(file, r)
	}
	if err == nil {
		fmt.Fprintf(&commands, "##vso[task.uploadsummary]%s\n", sanitize.Azure(file.Name()))
	} else {
		err = fmt.Errorf("cannot write the pipeline's summary: %w", err)
	}
	_, logErr := io.WriteString(log, commands.String())
	return errors.Join(err, logErr)
}

// writeSummary closes file.
func writeSummary(file *os.File, r report.Report) error {
	// The newline ends whatever the command left unfinished in the same file.
	summary := bytes.NewBufferString("\n")
	err := Write(summary, r, Markdown, false)
	if summary.Len() > summaryLimit {
		summary.Truncate(bytes.LastIndexByte(summary.Bytes()[:summaryLimit], '\n'))
		summary.WriteString("\n\nCut short. The JSON report has the rest.\n")
	}
	summary.WriteString("\n")
	if err == nil {
		_, err = summary.WriteTo(file)
	}
	return errors.Join(err, file.Close())
}
