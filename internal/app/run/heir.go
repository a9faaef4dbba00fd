package run

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/internal/app"
	"github.com/tlsmedic/tlsmedic/internal/app/run/child"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/datapath/relay"
	"github.com/tlsmedic/tlsmedic/internal/process"
	"github.com/tlsmedic/tlsmedic/proxy"
)

// What a command leaves in the background still has the proxy's address. So the run's ports and open tunnels go
// to an heir: a copy of this program that decrypts and records nothing, and ends with the last such process.

const (
	// heirPoll is how often an heir looks for those processes. It must miss them twice, since one may be between two programs.
	heirPoll = time.Second
	// heirReady is the line with which it says that it has taken over.
	heirReady = "ready\n"
)

// A will is what an heir gets on stdin. The sockets of its ports and then of its tunnels follow stderr.
type will struct {
	Ports []willPort
	// Backlogs has, for each tunnel, what the client and the server have yet to be sent.
	Backlogs [][2][]byte
	// Dir holds the files that clients read, and is the heir's to remove.
	Dir string
}

type willPort struct{ Address, Parent string }

// anyUses reports whether a process of the family has the proxy's address.
func (ps *ports) anyUses(family process.Family) bool {
	url := "=" + ps.plan().URL()
	return family.AnyHas(func(entry string) bool { return strings.HasSuffix(entry, url) })
}

func (r *runner) hasSurvivors() bool { return r.job.Heir != nil && r.ports.anyUses(r.family) }

// bequeath gives the ports to one heir at once, and the tunnels to others as they can be released.
func (r *runner) bequeath(signals *child.Signals) error {
	w := will{Dir: r.dir}
	var sockets []*os.File
	for _, p := range r.ports.all {
		w.Ports, sockets = append(w.Ports, willPort{p.address().String(), p.parent}), append(sockets, passable(p.listener)...)
	}
	r.ports.close()
	err := r.startHeir(w, sockets)
	if err == nil {
		r.dir = ""
	}

	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(r.job.drainLimit, defaultDrainLimit))
	defer cancel()
	ctx, release := signals.Interruptible(ctx)
	defer release()
	r.app.Server.Release(ctx, func(tunnels []proxy.Tunnel) {
		w, sockets := will{}, []*os.File{}
		for _, t := range tunnels {
			w.Backlogs, sockets = append(w.Backlogs, [2][]byte{t.ToClient, t.ToServer}), append(sockets, t.Client, t.Server)
		}
		err = errors.Join(err, r.startHeir(w, sockets))
	})
	return err
}

// startHeir closes the sockets. It returns once the heir has read its settings, whose files the caller's script may delete next.
func (r *runner) startHeir(w will, sockets []*os.File) error {
	for _, socket := range sockets {
		defer socket.Close()
	}
	text, _ := json.Marshal(w) // It has only strings and bytes.
	heir := r.job.Heir()
	heir.Stdin, heir.ExtraFiles, heir.SysProcAttr = bytes.NewReader(text), sockets, detached()
	answer, err := heir.StdoutPipe()
	if err == nil {
		err = heir.Start()
	}
	if err != nil {
		return err
	}
	defer answer.Close()
	if line, _ := bufio.NewReader(answer).ReadString('\n'); line != heirReady {
		return errors.New("a copy of tlsmedic could not start with the same flags")
	}
	return heir.Process.Release()
}

// Inherit is the heir's whole life. Load fills in the job's settings, for a proxy on that listener.
func (j Job) Inherit(load func(*Job, net.Listener) error) error {
	var w will
	if err := json.NewDecoder(j.Stdin).Decode(&w); err != nil {
		return err
	}
	if w.Ports == nil {
		return j.carryTunnels(w)
	}
	var all []port
	for i, p := range w.Ports {
		listener, err := inheritListener(i, p.Address)
		if err != nil {
			return err
		}
		all = append(all, port{listener, p.Parent})
	}
	if err := load(&j, all[0].listener); err != nil {
		return err
	}
	j.Settings.Intercept, j.Settings.Proxy.Transparent = config.Interception{}, true
	a, err := app.New(j.Settings, nil)
	if err != nil {
		return err
	}
	ps := newPorts(j, all...)
	a.Clients.Command = &app.Command{Parents: ps.parents}
	ps.serve(a.Start(app.Role{}))
	j.sayReady()

	for missed := 0; missed < 2; time.Sleep(heirPoll) {
		if missed++; a.Server.Connections() > 0 || ps.anyUses(process.Everyone()) {
			missed = 0
		}
	}
	if w.Dir != "" {
		os.RemoveAll(w.Dir)
	}
	return nil
}

func (j Job) sayReady() {
	_ = os.Chdir("/") // So that the command's folder can be removed or unmounted.
	_, _ = io.WriteString(j.Stdout, heirReady)
}

func (j Job) carryTunnels(w will) error {
	var open sync.WaitGroup
	tunnels := relay.New()
	for i, backlogs := range w.Backlogs {
		client, clientErr := inheritConn(2 * i)
		server, serverErr := inheritConn(2*i + 1)
		if err := errors.Join(clientErr, serverErr); err != nil {
			return err
		}
		open.Add(1)
		go func() {
			var writes sync.WaitGroup
			for side, conn := range []net.Conn{client, server} {
				writes.Go(func() { _, _ = conn.Write(backlogs[side]) }) // The relay meets the same error.
			}
			writes.Wait()
			tunnels.Start(client, server, relay.Unwatched(open.Done))
		}()
	}
	j.sayReady()
	open.Wait()
	return nil
}

// inherited returns the nth socket of the will.
func inherited(n int) *os.File { return os.NewFile(uintptr(3+n), "socket") }

func inheritConn(n int) (net.Conn, error) {
	socket := inherited(n)
	defer socket.Close()
	return net.FileConn(socket)
}
