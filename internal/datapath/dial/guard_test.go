package dial

import (
	"net/netip"
	"testing"
)

func TestGuard(t *testing.T) {
	own := netip.MustParseAddrPort
	private := guardRules{own: []netip.AddrPort{own("127.0.0.1:8899")}}
	exposed := guardRules{own: []netip.AddrPort{own("[::]:8899")}, local: []netip.Addr{netip.MustParseAddr("10.0.0.5")}, exposed: true}
	for to, refused := range map[string][2]bool{
		"127.0.0.1:8899":          {true, true},
		"[::ffff:127.0.0.1]:8899": {true, true},
		"0.0.0.0:8899":            {true, true},
		"10.0.0.5:8899":           {false, true},
		"10.0.0.5:443":            {false, false},
		"10.0.0.6:8899":           {false, false},
		"127.0.0.1:443":           {false, true},
		"0.0.0.0:443":             {false, true},
		"[::1]:443":               {false, true},
		"169.254.169.254:80":      {false, true},
		"[fe80::1%eth0]:80":       {false, true},
		"[fd00:ec2::254]:80":      {false, true},
	} {
		if got := [2]bool{private.objection(own(to)) != "", exposed.objection(own(to)) != ""}; got != refused {
			t.Errorf("%s: refused on and off loopback: %v, want %v", to, got, refused)
		}
	}
}
