package main

import (
	"math/rand/v2"
	"net/http"

	"github.com/tlsmedic/tlsmedic/internal/lab"
)

const (
	corpusSize = 2 << 20
	// handshakeRoom keeps damage off the handshake and the first reply's header.
	handshakeRoom = 16 << 10
)

// A kind is a sort of request, and the way that the origin answers it.
type kind string

const (
	file    kind = "file"    // a length, a strong ETag and ranges
	part    kind = "part"    // the same, and the client asks for a Range
	plain   kind = "plain"   // a length, but no validator, and Range is ignored
	chunked kind = "chunked" // no length either
	fresh   kind = "fresh"   // a small reply that differs each time
	head    kind = "head"
	put     kind = "put"
	post    kind = "post"
)

func (k kind) method() string {
	switch k {
	case head:
		return http.MethodHead
	case put:
		return http.MethodPut
	case post:
		return http.MethodPost
	}
	return http.MethodGet
}

func (k kind) uploads() bool { return k == put || k == post }

// A profile pairs requests with damage, so that it is known which of them must be healed.
type profile struct {
	name string
	// percent is its share of the requests, on each version of HTTP.
	percent int
	workers int
	kinds   []kind
	// Half of the bodies are below typical bytes, and one in sixteen is up to largest.
	typical, largest int

	damage []lab.Damage
	// A connection is damaged within late bytes or, every other time, within early.
	early, late int

	// tunnel leaves the host undecrypted: anything may fail, but no byte may be wrong.
	tunnel bool
	// closes gives each request a connection of its own.
	closes bool
	// healsPUT says that the proxy can always tell whether a damaged PUT arrived.
	healsPUT bool
}

var profiles = []profile{
	{
		name: "mixed", percent: 40, workers: 4, typical: 4 << 10, largest: 512 << 10, early: 128 << 10, late: 4 << 20,
		kinds:  []kind{file, file, part, plain, chunked, fresh, head, put, post, post},
		damage: []lab.Damage{lab.FlipDown, lab.FlipUp, lab.BadLength, lab.BadVersion, lab.Reset, lab.Cut},
	},
	{
		name: "uploads", percent: 4, workers: 1, typical: 64 << 10, largest: 1 << 20, early: 512 << 10, late: 4 << 20, healsPUT: true,
		kinds:  []kind{put, put, post},
		damage: []lab.Damage{lab.FlipUp},
	},
	// Silence counts as a stall only in a body of known length, so here it can fall nowhere else.
	{
		name: "stalls", percent: 1, workers: 1, typical: 512 << 10, largest: 1 << 20, early: 1 << 20, late: 4 << 20, closes: true,
		kinds:  []kind{file, part, plain},
		damage: []lab.Damage{lab.Stall, lab.LongRecord},
	},
	{
		name: "tunnel", percent: 5, workers: 2, typical: 16 << 10, largest: 512 << 10, early: 128 << 10, late: 4 << 20, tunnel: true,
		kinds:  []kind{file, chunked, put, post},
		damage: []lab.Damage{lab.FlipDown, lab.FlipUp, lab.Reset, lab.Cut},
	},
}

// link damages every connection that lives long enough. Until one has, every fault falls early, so that
// even a short run meets one, whichever connections happen to carry its bytes.
func (p profile) link(seed uint64) (link *lab.Link) {
	random, turn := rand.New(rand.NewPCG(seed, 0)), 0
	link = lab.Planned(func() lab.Fault {
		turn++
		within := [...]int{p.early, p.late}[turn%2]
		if link.Hits() == 0 {
			within = p.typical
		}
		return lab.Fault{Damage: p.damage[random.IntN(len(p.damage))], After: handshakeRoom + random.IntN(within)}
	})
	return link
}

// A job is one request. Its body, up or down, is size bytes of the corpus from offset.
type job struct {
	id           int
	kind         kind
	offset, size int
	// from is where a part starts. It ends with the body.
	from int
}

// freshLimit keeps a reply that differs each time well within what the proxy holds back.
const freshLimit = 2 << 10

// job depends only on its arguments, so client and origin each work it out for themselves.
func (p profile) job(seed uint64, id int) job {
	random := rand.New(rand.NewPCG(seed, uint64(id)+1))
	j := job{id: id, kind: p.kinds[random.IntN(len(p.kinds))], size: 1 + random.IntN(2*p.typical)}
	switch {
	case j.kind == fresh:
		j.size = 1 + random.IntN(freshLimit)
	case random.IntN(16) == 0:
		j.size = 1 + random.IntN(p.largest)
	}
	j.offset = random.IntN(corpusSize - j.size + 1)
	if j.kind == part {
		j.from = random.IntN(j.size)
	}
	return j
}
