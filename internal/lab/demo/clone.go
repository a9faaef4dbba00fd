package demo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/lab"
	"github.com/tlsmedic/tlsmedic/internal/report/render"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

const (
	forgeHost = "dev.azure.com"
	packSize  = 4 << 20
)

func damagedClone() incident {
	return incident{
		title: "The clone of a module dies of the same",
		story: "git's pack differs each time that it is sent, so it cannot be resumed. This Go client speaks git's protocol, and checks the pack's sum as git does.",
		play:  playDamagedClone,
	}
}

func playDamagedClone(ctx context.Context, s *scene) error {
	s.Site(forgeHost, &lab.Origin{IP: "203.0.113.30", Handler: uploadPack(), Link: lab.Times(3, lab.FlipDown, packSize/2)})

	s.attempt("Without tlsmedic", "")
	if !badMAC(s.cloned(clone(ctx, s.direct))) {
		return errors.New("the client should have met a bad record MAC")
	}

	s.attempt("With tlsmedic run --intercept git-hosts", "it holds the pack back, and asks again until one arrives whole")
	r, err := s.proxied(func(client *http.Client) error { return clone(ctx, client) }, forgeHost)
	err = s.cloned(err)
	s.quote(func(w io.Writer) error { return render.Verdict(w, r, s.color) })
	if err != nil || !found(r, inspect.BadRecordMAC, true) {
		return errors.New("the proxy should have fetched the pack again")
	}
	return nil
}

func (s *scene) cloned(err error) error {
	if err != nil {
		s.failure(err)
	} else {
		s.success("cloned " + words.Bytes(packSize) + ", and the pack's sum is right")
	}
	return err
}

// uploadPack answers each fetch with another pack, which ends in its sum, in the packets of band 1.
func uploadPack() http.Handler {
	var fetches atomic.Uint64
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		pack := lab.Bytes(fetches.Add(1), packSize)
		sum := sha256.Sum256(pack)
		fmt.Fprint(w, "000dpackfile\n")
		for part := range slices.Chunk(append(pack, sum[:]...), 60000) {
			fmt.Fprintf(w, "%04x\x01%s", len(part)+5, part)
		}
		fmt.Fprint(w, "0000")
	})
}

func clone(ctx context.Context, client *http.Client) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+forgeHost+"/acme/_git/network/git-upload-pack", strings.NewReader("0012command=fetch\n0000"))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-git-upload-pack-request")
	reply, err := do(client, request)
	if err != nil {
		return err
	}
	var pack []byte
	for length := 0; len(reply) > len("0000"); reply = reply[length:] {
		if _, err := fmt.Sscanf(string(reply[:4]), "%x", &length); err != nil || length <= 4 || length > len(reply) {
			return errors.New("the reply is not in git's packets")
		}
		if reply[4] == 1 {
			pack = append(pack, reply[5:length]...)
		}
	}
	if sum := sha256.Sum256(pack[:min(len(pack), packSize)]); !bytes.HasSuffix(pack, sum[:]) {
		return errors.New("the pack is corrupt")
	}
	return nil
}
