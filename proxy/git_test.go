package proxy

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
)

const packSize = 3 << 20

func packet(data string) string { return fmt.Sprintf("%04x%s", len(data)+4, data) }

// uploadPack answers as git does, with a pack that depends on seed. It calls midway, unless that is nil, inside the pack.
func uploadPack(preamble string, seed uint64, midway func()) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, preamble+packet("\x02Counting\n"))
		for i, part := range slices.Collect(slices.Chunk(lab.Bytes(seed, packSize), 8192+int(seed))) {
			if i == 10 && midway != nil {
				w.(http.Flusher).Flush()
				midway()
			}
			fmt.Fprint(w, packet("\x01"+string(part)))
		}
		fmt.Fprint(w, "0000")
	})
}

func (w *world) fetchRequest(body string) *http.Request {
	return request(http.MethodPost, w.URL(site, "/a.git/git-upload-pack"), []byte(body), "Content-Type", "application/x-git-upload-pack-request")
}

// bands sorts a reply's packets: 0 has those that are in no band.
func bands(reply []byte) (sorted [4][]byte) {
	for len(reply) >= 4 {
		length := max(4, must(strconv.ParseInt(string(reply[:4]), 16, 32)))
		if length > 4 && reply[4] <= 3 {
			sorted[reply[4]] = append(sorted[reply[4]], reply[5:length]...)
		} else {
			sorted[0] = append(sorted[0], reply[:length]...)
		}
		reply = reply[length:]
	}
	return sorted
}

func TestGitFetchGetsOnePackWhole(t *testing.T) {
	for name, preamble := range map[string]string{
		"v0": packet("NAK\n"), "v2": packet("packfile\n"), "shallow": packet("shallow-info\n") + packet("shallow a") + "0001" + packet("packfile\n"),
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(w *world, http2 bool) {
				w.Site(site, &lab.Origin{
					HTTP2: http2, Link: lab.Times(2, lab.FlipDown, packSize-100<<10),
					Handler: inTurn(uploadPack(preamble, 1, nil), uploadPack(preamble, 2, nil), uploadPack(preamble, 3, nil)),
				})
				_, reply, err := fetch(w.transport(), w.fetchRequest(packet("no-progress")))
				got := bands(reply)
				if err != nil || string(got[0]) != preamble+"0000" || !bytes.Equal(got[1], lab.Bytes(3, packSize)) || string(got[2]) != "Counting\n" {
					w.Fatalf("%v: %q, %d bytes of pack, progress %q", err, got[0], len(got[1]), got[2])
				}
				healed := want{kind: inspect.BadRecordMAC, remedy: inspect.RemedyResend}
				w.wantFindings(healed, healed)
			})
		})
	}
}

func TestGitClientSeesProgressWhileThePackIsHeld(t *testing.T) {
	eachProtocol(t, func(w *world, http2 bool) {
		seen := make(chan struct{})
		w.Site(site, &lab.Origin{HTTP2: http2, Handler: uploadPack(packet("NAK\n"), 1, func() { <-seen })})
		resp := must((&http.Client{Transport: w.transport(), Timeout: deadline}).Do(w.fetchRequest("0000")))
		defer resp.Body.Close()
		var reply bytes.Buffer
		for !strings.Contains(reply.String(), "tlsmedic: holding the pack") {
			must(io.CopyN(&reply, resp.Body, 100))
		}
		close(seen)
		must(reply.ReadFrom(resp.Body))
		if !bytes.Equal(bands(reply.Bytes())[1], lab.Bytes(1, packSize)) {
			w.Error("the pack differs")
		}
		w.wantFindings()
	})
}

func TestGitFetchFailsIfWhatTheClientHasWasAnsweredOtherwise(t *testing.T) {
	w := newWorld(t, true)
	w.Site(site, &lab.Origin{Link: flipOnce(), Handler: inTurn(uploadPack(packet("shallow a"), 1, nil), uploadPack(packet("shallow b"), 1, nil))})
	if _, reply, err := fetch(w.transport(), w.fetchRequest("0000")); err == nil || len(bands(reply)[1]) > 0 {
		t.Errorf("%d bytes, %v", len(reply), err)
	}
	w.wantFindings(want{obstacle: inspect.ObstacleChanged})
}

func TestRepliesWithNoBandsAreHeldWhole(t *testing.T) {
	second := append([]byte("0008NAK\nPACK"), lab.Bytes(2, 1<<20)...)
	for name, req := range map[string]func(*world) *http.Request{
		"git": func(w *world) *http.Request { return w.fetchRequest("0000") },
		"LFS": func(w *world) *http.Request {
			return request(http.MethodPost, w.URL(site, "/a.git/info/lfs/objects/batch"), []byte(`{"operation":"download"}`), "Content-Type", "application/vnd.git-lfs+json")
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(w *world, http2 bool) {
				w.Site(site, &lab.Origin{HTTP2: http2, Link: flipOnce(), Handler: inTurn(lab.Chunks(slices.Concat(second[:12], archive)), sized(second))})
				w.wantBody(req(w), second)
				w.wantFindings(want{remedy: inspect.RemedyResend})
			})
		})
	}
}

func TestPackPassesUnhealedWhenItCannotBeHeld(t *testing.T) {
	for _, name := range []string{"TMPDIR", "TMP"} {
		t.Setenv(name, os.DevNull)
	}
	w := quietWorld(t, true)
	w.config.RetryTime = time.Second
	w.Site(site, &lab.Origin{Handler: uploadPack(packet("NAK\n"), 1, nil), Link: lab.Once(lab.FlipDown, 2*packSize-100<<10)})
	transport := w.transport()
	transport.DisableKeepAlives = false
	if _, reply, err := fetch(transport, w.fetchRequest("0000")); err != nil || !bytes.Equal(bands(reply)[1], lab.Bytes(1, packSize)) {
		t.Errorf("on a clean link: %d bytes, %v", len(reply), err)
	}
	if _, _, err := fetch(transport, w.fetchRequest("0000")); err == nil {
		t.Error("a broken pack ended cleanly")
	}
	w.wantFindings(want{obstacle: inspect.ObstacleTooLarge})
}

func TestServerThatBandsItsWholeReplyGetsNoEmptyDataBeforeIt(t *testing.T) {
	w := newWorld(t, true)
	seen := make(chan struct{})
	w.Site(site, &lab.Origin{Handler: uploadPack(packet("\x01packfile\n"), 1, func() { <-seen })})
	resp := must((&http.Client{Transport: w.transport(), Timeout: deadline}).Do(w.fetchRequest(packet("no-progress"))))
	defer resp.Body.Close()
	var held bytes.Buffer
	must(io.CopyN(&held, resp.Body, 1000))
	close(seen)
	if !strings.Contains(held.String(), "0005\x02") || strings.Contains(held.String(), "0005\x01") {
		t.Errorf("while the pack is held, the client gets %.40q", held.String())
	}
}
