// Package demo replays six failures on a lab: first with no proxy, and then
// through the real one. Every error, finding and difference that it shows is
// produced as it runs.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

// timeLimit is far above the second or so that an incident takes.
const timeLimit = 20 * time.Second

// Options says how to show the demo.
type Options struct {
	Color bool
	// Width is the terminal's, in columns. Zero means unknown.
	Width int
}

// An incident is one failure. Its play returns an error if it did not end as it should.
type incident struct {
	title, story string
	play         func(context.Context, *scene) error
}

// Run plays every incident, and returns an error if one did not end as it should.
func Run(ctx context.Context, w io.Writer, options Options) error {
	return playAll(ctx, newPage(w, options), wrongCertificate(), damagedDownload(), damagedClone(), lostState(), damagedDeploy(), rotatedToken())
}

func playAll(ctx context.Context, p *page, incidents ...incident) error {
	p.paragraph("", p.paint(words.Bold, "tlsmedic demo:")+" six ways that a deploy fails, each without the proxy and then with it.")
	p.paragraph("", "The servers and the faults are staged on loopback. The TLS, the errors and the proxy are real.")
	failed := 0
	for i, incident := range incidents {
		p.heading(fmt.Sprintf("%d. %s", i+1, incident.title))
		p.paragraph(margin, incident.story)
		if err := incident.stage(ctx, p); err != nil {
			p.attempt("This should not have happened", "")
			p.failure(err)
			failed++
		}
		if err := errors.Join(ctx.Err(), p.err); err != nil {
			return err
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d incidents did not end as they should", failed, len(incidents))
	}
	p.heading("Now try it on a command of your own")
	p.line(margin + "tlsmedic run --intercept auto --rerun 3 -- terraform init")
	p.line(margin + "tlsmedic run --intercept deploy -- terraform apply")
	p.line(margin + "tlsmedic check ACCOUNT.blob.core.windows.net")
	return p.err
}

// stage plays the incident on a lab of its own.
func (i incident) stage(ctx context.Context, p *page) error {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	l := lab.New()
	defer l.Close()
	return i.play(ctx, &scene{Lab: l, page: p, direct: &http.Client{Transport: l.Direct()}})
}
