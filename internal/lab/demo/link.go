package demo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/lab/rig"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/internal/report/render"
	"github.com/tlsmedic/tlsmedic/internal/words"
	"github.com/tlsmedic/tlsmedic/proxy"
)

const (
	deployHost = "app.scm.azurewebsites.net"
	// adapterFlips is the distance in bytes between the faults of the adapter.
	adapterFlips = 100_000
)

func damagedDeploy() incident {
	return incident{
		title: "A deploy cannot get its POST past a faulty adapter",
		story: "The network adapter of a WSL machine flips a bit in every 100 kB. A POST must not be sent twice, and no second try would get through anyway.",
		play:  playDamagedDeploy,
	}
}

func playDamagedDeploy(ctx context.Context, s *scene) error {
	archive := lab.Bytes(4, 4<<20)
	digest := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			fmt.Fprintf(w, "%x", sha256.Sum256(body))
		}
	})
	deploy := func(client *http.Client) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+deployHost+"/api/zipdeploy", bytes.NewReader(archive))
		if err != nil {
			return err
		}
		got, err := do(client, request)
		if err == nil && string(got) != fmt.Sprintf("%x", sha256.Sum256(archive)) {
			return errors.New("the server got the wrong bytes")
		}
		return err
	}

	s.Site(deployHost, &lab.Origin{IP: "203.0.113.40", Handler: digest, Link: lab.Always(lab.FlipUp, adapterFlips)})
	s.attempt("Without tlsmedic", "")
	err := deploy(s.direct)
	if err == nil {
		return errors.New("the upload should have been damaged")
	}
	s.failure(err)

	// The gateway is past the adapter, so the faults move from its way to the server onto the way to it.
	server := s.Site(deployHost, &lab.Origin{IP: "203.0.113.41", Handler: digest})
	s.attempt("With tlsmedic run --upstream-proxy quic://HOST", "a second one, past the adapter")
	r, err := s.linked(deploy)
	if err != nil {
		return err
	}
	if len(server.Requests()) != 1 || !found(r, inspect.DamagedPackets, true) {
		return errors.New("the link should have healed the damage, with one request")
	}
	s.success("uploaded " + words.Bytes(int64(len(archive))) + " once, and every byte is right")
	s.quote(func(w io.Writer) error { return render.Verdict(w, r, s.color) })
	return nil
}

// linked runs a command behind a proxy that reaches its gateway through the faulty adapter.
func (s *scene) linked(command func(*http.Client) error) (report.Report, error) {
	gateway, err := rig.StartGateway(s.Lab, proxy.Config{})
	if err != nil {
		return report.Report{}, err
	}
	gateway.Path.FlipEvery.Store(adapterFlips)
	collector := report.NewCollector(report.CollectorOptions{})
	p, err := rig.Start(s.Lab, gateway.Client(proxy.Config{Observers: []proxy.Observer{collector}}))
	if err != nil {
		return report.Report{}, errors.Join(err, gateway.Stop())
	}
	client := &http.Client{Transport: p.Transport()}
	err = command(client)
	client.CloseIdleConnections()
	err = errors.Join(err, p.Stop(), gateway.Stop())
	return collector.Report(), err
}
