package demo

import (
	"context"
	"errors"
	"strings"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

const releaseHost = "releases.hashicorp.com"

func damagedDownload() incident {
	return incident{
		title: "A provider download dies of a bad record MAC",
		story: "A faulty link flips one bit, 5 MiB into every connection. TLS notices and hangs up. Terraform, which this Go client stands in for, does not try again.",
		play:  playDamagedDownload,
	}
}

func playDamagedDownload(ctx context.Context, s *scene) error {
	provider := download{"https://" + releaseHost + "/provider.zip", lab.Bytes(2, 8<<20)}
	s.Site(releaseHost, &lab.Origin{IP: "203.0.113.20", Handler: lab.File(provider.want), Link: lab.Always(lab.FlipDown, 5<<20)})

	if !badMAC(s.tryDirect(ctx, provider)) {
		return errors.New("the client should have met a bad record MAC")
	}

	s.attempt("With tlsmedic run", "a tunnel cannot repair a record, but it can name the host")
	if r, err := s.tryProxied(ctx, provider); !badMAC(err) || !found(r, inspect.BadRecordMAC, false) {
		return errors.New("the tunnel should have passed the damage on, and named it")
	}

	s.attempt("With tlsmedic run --intercept auto", "it decrypts this host, and so can resume")
	if r, err := s.tryProxied(ctx, provider, releaseHost); err != nil || !found(r, inspect.BadRecordMAC, true) {
		return errors.New("the proxy should have resumed the download")
	}
	return nil
}

func badMAC(err error) bool { return err != nil && strings.Contains(err.Error(), "bad record MAC") }
