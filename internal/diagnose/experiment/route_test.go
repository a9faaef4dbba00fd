package experiment

import (
	"net/netip"
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
)

func TestJudge(t *testing.T) {
	via := func(device, subnet string) way { return way{device, netip.MustParsePrefix(subnet)} }
	home := via("wlan0", "192.168.1.7/24")
	for _, c := range []struct {
		address string
		way     way
		want    inspect.Diagnosis
	}{
		{"172.19.1.15", via("br-fb51ae2a56ab", "172.19.0.1/16"), inspect.Diagnosis{Reason: inspect.ReasonSubnetOverlap, Observed: "172.19.0.0/16 on br-fb51ae2a56ab"}},
		{"10.1.0.4", home, inspect.Diagnosis{Reason: inspect.ReasonOffNetwork, Observed: "wlan0"}},
		{"2001:db8::7", way{}, inspect.Diagnosis{Reason: inspect.ReasonNoRoute}},
		{"10.1.0.4", via("tun0", "10.8.0.2/24"), inspect.Diagnosis{}},
		{"192.168.1.9", home, inspect.Diagnosis{}},
		{"192.0.2.7", home, inspect.Diagnosis{}},
	} {
		if got := judgeRoute(netip.MustParseAddr(c.address), c.way, home); got != c.want {
			t.Errorf("%s by %v: %+v, want %+v", c.address, c.way, got, c.want)
		}
	}
}

func TestWayToLoopback(t *testing.T) {
	address := netip.MustParseAddr("127.0.0.1")
	if got, known := wayTo(address); !known || got.device == "" || !got.subnet.Contains(address) {
		t.Errorf("%+v, %v", got, known)
	}
}
