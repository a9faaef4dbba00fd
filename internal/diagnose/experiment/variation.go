package experiment

import (
	"crypto/tls"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/crypto/cryptobyte"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// otherName can belong to nobody (RFC 6761, section 6.4), so no filter has a rule for it.
const otherName = "tlsmedic.invalid"

// reasonPostQuantum has a kind of finding to itself, and so never leaves this package.
const reasonPostQuantum inspect.Reason = "post_quantum"

// A variation is a hello with one change, and the reason that it shows if the server answers it.
type variation struct {
	reason inspect.Reason
	hello  hello
	// control is the name that it has in place of the client's, if that is a real one.
	control string
}

// variationsOf puts the narrowest changes first. The name comes late, since another name may reach a site with other settings.
func variationsOf(h hello, name, control string) (all []variation) {
	add := func(applies bool, reason inspect.Reason, changed hello) {
		if applies {
			all = append(all, variation{reason: reason, hello: changed})
		}
	}
	_, err := netip.ParseAddr(name)
	if err == nil {
		name = otherName
	}
	named, tls13 := h.has(extensionServerName), slices.Contains(h.versions(), tls.VersionTLS13)
	add(slices.ContainsFunc(codesOf(h.list(extensionGroups)), postQuantum), reasonPostQuantum, h.withoutPostQuantum())
	add(h.has(extensionALPN), inspect.ReasonNoSharedALPN, h.without(extensionALPN))
	add(!slices.Contains(h.protocols(), "h2"), inspect.ReasonNoSharedALPN, h.withList(extensionALPN, addBytes([]byte("\x02h2\x08http/1.1"))))
	add(!h.has(extensionEMS), inspect.ReasonNeedsEMS, h.with(extensionEMS, nil))
	add(true, inspect.ReasonNoSharedGroup, h.withEveryGroup())
	add(true, inspect.ReasonNoSharedSignature, h.withMore(extensionSignatures, everySignature...))
	add(true, inspect.ReasonNoSharedCipher, h.withEverySuite())
	add(true, inspect.ReasonNoSharedCipher, h.withEverything())
	add(tls13, inspect.ReasonTLS13Intolerance, h.withoutTLS13())
	add(!named, inspect.ReasonNeedsSNI, h.withName(name))
	add(named, inspect.ReasonUnknownName, h.without(extensionServerName))
	add(named, inspect.ReasonUnknownName, h.withName(otherName))
	if named && control != "" {
		all = append(all, variation{inspect.ReasonUnknownName, h.withName(control), control})
	}
	return all
}

// conclude says what it means that the server answered v with f, having failed the client's hello h in the way of cause.
func (v variation) conclude(h hello, f flight, cause inspect.Cause) Result {
	d := inspect.Diagnosis{Reason: v.reason}
	switch newest := slices.Max(h.versions()); {
	case v.reason == reasonPostQuantum:
		return Result{Kind: inspect.LargeHelloDropped, Diagnosis: inspect.Diagnosis{RefusedBy: "Go 1.23, OpenSSL 3.5 and later, and browsers"}}
	case v.reason == inspect.ReasonUnknownName && cause != inspect.CauseServerAlert:
		d.Reason, d.Observed = inspect.ReasonNameFiltered, v.control
	case v.reason == inspect.ReasonUnknownName, v.reason == inspect.ReasonNeedsSNI, v.reason == inspect.ReasonTLS13Intolerance:
	case f.version > newest:
		d = inspect.Diagnosis{Reason: inspect.ReasonOldClient, Observed: tls.VersionName(f.version), Offered: tls.VersionName(newest)}
	case tooOld(h, f):
		d = oldServer(h, f)
	case v.reason == inspect.ReasonNoSharedALPN:
		d.Offered = sanitize.Text(strings.Join(h.protocols(), ", "))
	case v.reason == inspect.ReasonNoSharedGroup:
		d.Observed = groupName(f.group)
	case v.reason == inspect.ReasonNoSharedCipher:
		d.Observed, d.RefusedBy = suiteName(f.suite), refusersOf(f.suite)
	}
	return Result{Diagnosis: d}
}

// tooOld takes a hello with no list of versions to offer TLS 1.2 at least, as current clients do.
func tooOld(h hello, f flight) bool {
	return f.version < slices.Min(h.versions()) && (h.has(extensionVersions) || f.version < tls.VersionTLS12)
}

func oldServer(h hello, f flight) inspect.Diagnosis {
	d := inspect.Diagnosis{Reason: inspect.ReasonOldServer, Observed: tls.VersionName(f.version)}
	if oldest := slices.Min(h.versions()); oldest > f.version {
		d.Offered = tls.VersionName(oldest)
	}
	return d
}

func (h hello) withName(name string) hello {
	return h.withList(extensionServerName, func(b *cryptobyte.Builder) {
		b.AddUint8(0) // host_name
		b.AddUint16LengthPrefixed(addBytes([]byte(name)))
	})
}

func (h hello) withoutPostQuantum() hello {
	h = h.withList(extensionGroups, addCodes(slices.DeleteFunc(codesOf(h.list(extensionGroups)), postQuantum)))
	shares := h.list(extensionKeyShare)
	return h.withList(extensionKeyShare, func(b *cryptobyte.Builder) {
		var group uint16
		var share cryptobyte.String
		for shares.ReadUint16(&group) && shares.ReadUint16LengthPrefixed(&share) {
			if !postQuantum(group) {
				b.AddUint16(group)
				b.AddUint16LengthPrefixed(addBytes(share))
			}
		}
	})
}

func (h hello) withoutTLS13() hello {
	h = h.withoutPostQuantum().without(extensionVersions, extensionKeyShare)
	h.suites = slices.DeleteFunc(slices.Clone(h.suites), func(suite uint16) bool { return suite>>8 == 0x13 })
	return h
}

func (h hello) withEveryGroup() hello {
	const uncompressed = "\x01\x00"
	return h.withMore(extensionGroups, everyGroup()...).with(extensionPointFormats, []byte(uncompressed))
}

func (h hello) withEverySuite() hello {
	h.suites = union(h.suites, everySuite())
	return h
}

// withEverything offers all versions, suites, groups and signatures. With no key share, a TLS 1.3 server answers by asking for one.
func (h hello) withEverything() hello {
	h.version = tls.VersionTLS12
	return h.withEverySuite().withEveryGroup().
		withMore(extensionSignatures, everySignature...).
		withMore(extensionVersions, tls.VersionTLS13, tls.VersionTLS12, tls.VersionTLS11, tls.VersionTLS10).
		withList(extensionKeyShare, addBytes(nil)).
		with(extensionEMS, nil)
}
