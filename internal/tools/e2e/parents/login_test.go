//go:build parents && linux

package parents

import "testing"

// This helper takes any password. The product's own tests check the response to a challenge.
const ntlm = "ntlm program " + helpers + "ntlm_fake_auth"

func (o *office) kerberos() string {
	return "negotiate program " + helpers + "negotiate_kerberos_auth -s HTTP/proxy.corp.test@" + realm + " -k " + o.path("keytab")
}

func TestNTLM(t *testing.T) {
	o := newOffice(t)
	o.startSquid(ntlm)
	o.wantThrough(`CORP\ann:`+password, "corp")
	o.wantThrough("ann:"+password, "ann")
	o.wantRefusal("", "NTLM: it needs a password")
}

func TestKerberosWithATicketCache(t *testing.T) {
	o := newOffice(t)
	o.startKDC()
	o.startSquid(o.kerberos())
	o.wantRefusal("", "no ticket cache")
	o.must(password+"\n", "kinit", "ann")
	o.wantThrough("", "ann@"+realm)
	o.write("tickets", "\x05\x04\x00")
	o.wantRefusal("", "holds no login")
}

func TestKerberosWithAPassword(t *testing.T) {
	o := newOffice(t)
	o.startKDC()
	o.startSquid(o.kerberos())
	for _, user := range []string{"ann@corp.test", `CORP\ann`, "ann"} {
		o.wantThrough(user+":"+password, "ann@"+realm)
	}
	o.wantRefusal("ann:CANARY-wrong", "KDC_ERR_PREAUTH_FAILED")
}

func TestNTLMStandsInWhereKerberosFails(t *testing.T) {
	o := newOffice(t)
	o.startKDC()
	o.startSquid(o.kerberos(), ntlm)
	o.wantThrough(`CORP\bob:`+password, "corp")
}
