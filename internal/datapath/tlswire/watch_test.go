package tlswire

import (
	"crypto/tls"
	"slices"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
)

func record(kind byte, body ...byte) []byte {
	return append([]byte{kind, 3, 3, byte(len(body) >> 8), byte(len(body))}, body...)
}

func sealed(size int) []byte { return record(ApplicationData, make([]byte, size)...) }

// serverHello agrees on TLS_AES_128_GCM_SHA256 and, for TLS 1.3, X25519.
func serverHello(version uint16) []byte {
	body := append(append([]byte{3, 3}, make([]byte, 32)...), 0, 0x13, 0x01, 0)
	if version == tls.VersionTLS13 {
		body = append(body, 0, 12, 0, extensionVersions, 0, 2, 3, 4, 0, extensionKeyShare, 0, 2, 0, 29)
	}
	return record(Handshake, append([]byte{messageServerHello, 0, 0, byte(len(body))}, body...)...)
}

func TestStage(t *testing.T) {
	change := record(ChangeCipherSpec, 1)
	for name, c := range map[string]struct {
		version uint16
		client  [][]byte
		want    Stage
	}{
		"nothing yet":                {tls.VersionTLS13, [][]byte{change}, Started},
		"a request":                  {tls.VersionTLS13, [][]byte{change, sealed(53), sealed(90)}, Talking},
		"Finished, then goodbye":     {tls.VersionTLS13, [][]byte{change, sealed(53), sealed(19)}, Finished},
		"Java's goodbye":             {tls.VersionTLS13, [][]byte{sealed(69), sealed(35), sealed(35)}, Finished},
		"a request as long as that":  {tls.VersionTLS13, [][]byte{sealed(53), sealed(35)}, Talking},
		"no certificate to give":     {tls.VersionTLS13, [][]byte{change, sealed(25), sealed(53)}, Finished},
		"a sealed alert":             {tls.VersionTLS13, [][]byte{change, sealed(19)}, Refused},
		"an alert in the clear":      {tls.VersionTLS13, [][]byte{record(Alert, 2, 48)}, Refused},
		"a second hello":             {tls.VersionTLS13, [][]byte{change, record(Handshake, make([]byte, 300)...)}, Started},
		"TLS 1.2, a request":         {tls.VersionTLS12, [][]byte{change, record(Handshake, make([]byte, 40)...), sealed(30)}, Talking},
		"TLS 1.2, Finished, goodbye": {tls.VersionTLS12, [][]byte{change, record(Alert, make([]byte, 26)...)}, Finished},
	} {
		var w Watch
		w.FromServer(slices.Concat(serverHello(c.version), change))
		w.FromClient(slices.Concat(c.client...))
		if w.Stage != c.want {
			t.Errorf("%s: stage %d, want %d", name, w.Stage, c.want)
		}
	}
}

func TestStageFollowsTheServerToo(t *testing.T) {
	change, finished := record(ChangeCipherSpec, 1), record(Handshake, make([]byte, 40)...)
	resumed := serverHello(tls.VersionTLS13)
	resumed[len(resumed)-5] = extensionResumed // in place of the key share
	warning := record(Alert, levelWarning, 112)
	for name, c := range map[string]struct {
		server, client []byte
		want           Stage
	}{
		"early data, then Finished": {resumed, slices.Concat(sealed(21), sealed(53)), Talking},
		"TLS 1.2, never confirmed":  {serverHello(tls.VersionTLS12), slices.Concat(change, finished), Started},
		"TLS 1.2 after a warning":   {slices.Concat(warning, serverHello(tls.VersionTLS12)), slices.Concat(change, finished, sealed(90)), Talking},
		"TLS 1.3 after a warning":   {slices.Concat(warning, serverHello(tls.VersionTLS13), change, sealed(900)), slices.Concat(change, sealed(53)), Finished},
	} {
		var w Watch
		w.FromServer(c.server)
		w.FromClient(c.client)
		if w.Stage != c.want {
			t.Errorf("%s: stage %d, want %d", name, w.Stage, c.want)
		}
	}
}

func TestDamage(t *testing.T) {
	alert, bulk := sealed(sealedAlert), sealed(16000)
	for name, c := range map[string]struct {
		before         []byte
		client, server [][]byte
		want           inspect.Direction
	}{
		"two alerts after a download": {nil, [][]byte{alert, alert}, [][]byte{bulk}, inspect.Download},
		"two alerts after an upload":  {bulk, nil, [][]byte{alert, alert}, inspect.Upload},
		"a cancelled download":        {nil, [][]byte{alert}, [][]byte{bulk}, ""},
		"a request that ends in CRLF": {alert, [][]byte{alert}, [][]byte{bulk}, ""},
		"two-byte chat":               {nil, [][]byte{alert, alert}, [][]byte{sealed(200), alert}, ""},
		"a WebSocket's close frame":   {nil, [][]byte{alert}, [][]byte{bulk, alert, alert}, ""},
		"talk after the small ones":   {nil, [][]byte{alert, alert, sealed(40)}, [][]byte{bulk}, ""},
	} {
		var w Watch
		w.FromServer(serverHello(tls.VersionTLS13))
		w.FromClient(slices.Concat(sealed(53), sealed(90), c.before))
		w.FromServer(slices.Concat(c.server...))
		w.FromClient(slices.Concat(c.client...))
		if w.Damage() != c.want {
			t.Errorf("%s: %q, want %q", name, w.Damage(), c.want)
		}
	}
}

func TestJavasTwoAlertsAreAGoodbyeAndNoDamage(t *testing.T) {
	var w Watch
	w.FromServer(serverHello(tls.VersionTLS13))
	w.FromClient(slices.Concat(sealed(69), sealed(90)))
	w.FromServer(sealed(16000))
	w.FromClient(slices.Concat(sealed(35), sealed(35)))
	if !w.ClientAlerted() || w.Damage() != "" {
		t.Errorf("alerted: %v, damage: %q", w.ClientAlerted(), w.Damage())
	}
}

func TestGreeting(t *testing.T) {
	want := inspect.Session{Version: "TLS 1.3", Cipher: "TLS_AES_128_GCM_SHA256", KeyExchange: "X25519", Issuer: "Root"}
	if got := ReadGreeting(serverHello(tls.VersionTLS13)).Describe(inspect.Session{Version: "TLS 1.2", Issuer: "Root"}); got != want {
		t.Errorf("%+v", got)
	}
	for data, want := range map[string]inspect.Symptom{
		string(record(Alert, 2, 40)):  {Cause: inspect.CauseServerAlert, Alert: 40, Detail: "handshake failure"},
		string(record(Alert, 1, 112)): {},
		"HTTP/1.1 400":                {Cause: inspect.CauseNotTLS},
		"\x16":                        {},
	} {
		if got := ReadGreeting([]byte(data)).Refusal; got != want {
			t.Errorf("%q: %+v", data, got)
		}
	}
}

// What a watch concludes does not depend on how the stream was cut into reads.
func FuzzWatch(f *testing.F) {
	f.Add(serverHello(tls.VersionTLS13), slices.Concat(sealed(53), sealed(60), sealed(19), sealed(19)), uint8(3))
	f.Add(serverHello(tls.VersionTLS12), slices.Concat(record(ChangeCipherSpec, 1), record(Alert, 2, 42)), uint8(0))
	f.Fuzz(func(t *testing.T, server, client []byte, size uint8) {
		if len(server) == 0 {
			return
		}
		var whole, cut Watch
		whole.FromServer(server)
		cut.FromServer(server)
		whole.FromClient(client)
		for piece := range slices.Chunk(client, int(size)+1) {
			cut.FromClient(piece)
		}
		if whole.Stage != cut.Stage || whole.Damage() != cut.Damage() || whole.client != cut.client {
			t.Errorf("whole %+v\ncut %+v", whole, cut)
		}
	})
}
