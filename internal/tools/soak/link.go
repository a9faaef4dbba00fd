package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/lab/rig"
	"github.com/tlsmedic/tlsmedic/internal/report"
	"github.com/tlsmedic/tlsmedic/proxy"
)

const (
	linkHost = "deployments.test"
	// linkFlipEvery is the mean distance in bytes between flips on the link.
	linkFlipEvery = 100_000
	// Each POST has up to postLimit bytes, and gets them back. One in newTunnelEvery ends its connection.
	postLimit      = 128 << 10
	newTunnelEvery = 10
	posters        = 16
)

// soakLink sends POSTs through a protected link that is damaged all the time. Each must arrive once, and come back whole.
func soakLink(out io.Writer, posts int, seed uint64) error {
	l := lab.New()
	defer l.Close()
	arrivals := make([]atomic.Int32, posts)
	l.Site(linkHost, &lab.Origin{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		number, _ := strconv.Atoi(r.URL.Path[1:])
		arrivals[number].Add(1)
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body) // The client checks it.
	})})
	gateway, err := rig.StartGateway(l, proxy.Config{})
	if err != nil {
		return err
	}
	gateway.Path.FlipEvery.Store(linkFlipEvery)
	collector := report.NewCollector(report.CollectorOptions{})
	client, err := rig.Start(l, gateway.Client(proxy.Config{Observers: []proxy.Observer{collector}}))
	if err != nil {
		return errors.Join(err, gateway.Stop())
	}

	start := time.Now()
	err = errors.Join(postAll(client, l.URL(linkHost, "/"), posts, seed), client.Stop(), gateway.Stop())
	for number := 0; number < posts && err == nil; number++ {
		if times := arrivals[number].Load(); times != 1 {
			err = fmt.Errorf("POST %d arrived %d times", number, times)
		}
	}
	flips := gateway.Path.Flips.Load()
	if flips == 0 && err == nil {
		err = errors.New("no fault struck the link, so send more POSTs")
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "\nThe protected link: %d POSTs and %d flips in %s. The client's own count: %s\n",
		posts, flips, time.Since(start).Round(time.Second), collector.Report().Headline())
	fmt.Fprintln(out, "None failed, was wrong, or arrived twice.")
	return nil
}

// postAll has each poster stop at its first failure.
func postAll(p *rig.Proxy, site string, posts int, seed uint64) error {
	corpus := lab.Bytes(seed, 2*postLimit)
	failures := make([]error, posters)
	var all sync.WaitGroup
	for poster := range posters {
		all.Go(func() {
			transport := p.Transport()
			defer transport.CloseIdleConnections()
			random := rand.New(rand.NewPCG(seed, uint64(poster)))
			for number := poster; number < posts && failures[poster] == nil; number += posters {
				body := corpus[random.IntN(postLimit):][:1+random.IntN(postLimit)]
				if err := postOnce(transport, site+strconv.Itoa(number), body, random.IntN(newTunnelEvery) == 0); err != nil {
					failures[poster] = fmt.Errorf("POST %d: %w", number, err)
				}
			}
		})
	}
	all.Wait()
	return errors.Join(failures...)
}

func postOnce(transport *http.Transport, url string, body []byte, last bool) error {
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Close, request.GetBody = last, nil // A retry by net/http would hide a failure.
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	got, err := io.ReadAll(reply.Body)
	if err == nil && !bytes.Equal(got, body) {
		return errors.New("it came back with the wrong bytes")
	}
	return err
}
