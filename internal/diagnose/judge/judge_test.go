package judge

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config"
	"github.com/tlsmedic/tlsmedic/internal/words"
)

var auto = Flags{Intercept: config.Interception{Auto: true}, Args: []string{"terraform", "init"}}

// brief writes a verdict as its findings, its account, and what follows.
func brief(v Verdict) string {
	var parts []string
	for _, f := range v.ByTry[len(v.ByTry)-1] {
		parts = append(parts, words.Join(" ", strings.TrimSuffix(f.Host, ".test"), string(f.Evidence.Cause), string(f.Evidence.Reason), string(f.Impact())))
	}
	parts = append(parts, string(v.Account.Cause))
	if v.Rerun != "" {
		parts = append(parts, "rerun")
	}
	for _, lesson := range v.Lessons {
		parts = append(parts, map[Learnt]string{Suspected: "suspect ", Proven: "record ", Cleared: "clear "}[lesson.Learnt]+strings.TrimSuffix(lesson.Target.Host, ".test"))
	}
	return words.Join("; ", parts...)
}

func TestOneTry(t *testing.T) {
	twoAlerts := fault("a", inspect.BadRecordMAC, inspect.CauseTwoAlerts, inTunnel)
	noName := fault("b", inspect.DNSFailure, inspect.CauseNoSuchName)
	unused := fault("a", inspect.HandshakeFailed, inspect.CauseNoRequest, wentOn)
	refused := fault("a", inspect.HandshakeFailed, inspect.CauseRefused)
	gotAll := host("a", func(h *Host) { h.Whole = inspect.Transfer{Time: end.Add(-time.Second), Received: 2 * large} })
	slow := host("a", func(h *Host) { h.Lookup, h.LookedUp = 10*time.Second, end })
	curl := Bypass{Program: "curl", Target: at("c")}
	for name, c := range map[string]struct {
		facts []fact
		want  string
	}{
		"an ordinary failure":   {[]fact{tunnel("a", 9, dropped), tunnel("b", large, quiet), tunnel("c", large, byServer, anonymous), says("no such file")}, "no_fault_seen"},
		"words alone":           {[]fact{says(goSays)}, "no_fault_seen"},
		"words long after":      {[]fact{tunnel("a", large, earlier), says(goSays)}, "no_fault_seen"},
		"healed alone":          {[]fact{fault("a", inspect.BadRecordMAC, inspect.CauseBadMAC, spared)}, "a bad_mac healed; no_fault_seen"},
		"the dropped download":  {[]fact{tunnel("a", 99), tunnel("b", 9, dropped, earlier), says(goSays)}, "b command_said failed; network; rerun; record b"},
		"else the busiest":      {[]fact{tunnel("a", large, earlier), tunnel("b", large), tunnel("c", 1), says(goSays)}, "b command_said failed; maybe_network; rerun; suspect b"},
		"or the one it names":   {[]fact{tunnel("a", 300), tunnel("b", large), says("https://a.test/x: Tag mismatch!")}, "a command_said failed; maybe_network; rerun; suspect a"},
		"an upload":             {[]fact{tunnel("b", 9, uploaded), tunnel("a", large), says("alert bad record mac")}, "b command_said failed; maybe_network; rerun; suspect b"},
		"found already":         {[]fact{twoAlerts, tunnel("a", large, dropped, reported), tunnel("b", large), says(goSays)}, "a two_alerts failed; network; rerun; record a"},
		"a small reply":         {[]fact{tunnel("a", 3000, objected), says("the response was nil")}, "a two_alerts failed; maybe_network; rerun; suspect a"},
		"a chat that passed":    {[]fact{passed, tunnel("a", 3000, objected)}, ""},
		"Node's fetch":          {[]fact{tunnel("a", 9000, alerted), says("TypeError: terminated")}, "a dropped failed; maybe_network; rerun; suspect a"},
		"it cannot be verified": {[]fact{tunnel("a", large, dropped, unverified), says(goSays)}, "a command_said failed; network; rerun"},

		"the command retried":     {[]fact{passed, tunnel("a", 9, dropped), says(goSays)}, "a command_said suspect"},
		"the command quoted it":   {[]fact{passed, tunnel("a", 9), says(goSays)}, ""},
		"it passed after all":     {[]fact{passed, noName}, "b no_such_name suspect"},
		"it got past":             {[]fact{tunnel("a", large, dropped, earlier), said(time.Hour, goSays), gotAll}, "a command_said suspect; no_fault_seen"},
		"a download is no upload": {[]fact{tunnel("a", 9, uploaded, earlier), said(time.Hour, "alert bad record mac"), gotAll}, "a command_said failed; maybe_network; rerun; suspect a"},
		"but complains last":      {[]fact{tunnel("a", large, dropped, earlier), gotAll, says(goSays)}, "a command_said failed; network; rerun; record a"},

		"a silent client":          {[]fact{tunnel("a", large, dropped)}, "a dropped failed; maybe_network; rerun; suspect a"},
		"dropped long before":      {[]fact{tunnel("a", large, dropped, earlier)}, "a dropped suspect; maybe_network; rerun; suspect a"},
		"dropped, and content":     {[]fact{passed, tunnel("a", large, dropped)}, ""},
		"dropped for a signal":     {[]fact{interrupted, tunnel("a", large, dropped)}, ""},
		"dropped for a full disk":  {[]fact{tunnel("a", large, dropped), says("No space left on device")}, "no_fault_seen"},
		"dropped for another host": {[]fact{noName, tunnel("a", large, dropped)}, "b no_such_name failed; network"},

		"hung, and was killed":      {[]fact{interrupted, tunnel("a", large, quiet, waiting)}, "a silent failed"},
		"hung, and said so":         {[]fact{tunnel("a", large, quiet), says(timeout)}, "a silent failed; network; rerun; suspect a"},
		"hung unseen, and gave up":  {[]fact{tunnel("a", large, quiet, unseen, alerted)}, "a silent failed; maybe_network; rerun; suspect a"},
		"idle as it left":           {[]fact{tunnel("a", large, quiet, unseen)}, "no_fault_seen"},
		"forgotten while idle":      {[]fact{tunnel("a", 999, quiet, waiting, afterIdle), says(timeout)}, "a silent idle_dropped failed; network; rerun"},
		"too slow":                  {[]fact{tunnel("a", large, long, dropped), says(timeout)}, "a slow failed; network; rerun"},
		"stream reset":              {[]fact{tunnel("a", large), says("HTTP/2 stream 5 was not closed cleanly")}, "a stream_reset failed; network; rerun; suspect a"},
		"GOAWAY":                    {[]fact{tunnel("a", 999, byServer), says("server sent GOAWAY and closed")}, "a go_away failed; network; rerun; suspect a"},
		"closed between records":    {[]fact{tunnel("a", large, byServer), tunnel("b", large), says(cutOff)}, "a cut failed; network; rerun; suspect a"},
		"words with no evidence":    {[]fact{tunnel("a", large), says(cutOff)}, "no_fault_seen"},
		"nginx wants a certificate": {[]fact{tunnel("a", 999, anonymous), says("returned error: 400")}, "a no_client_certificate failed; network"},
		"Node refuses in silence":   {[]fact{unused, says("npm error code SELF_SIGNED_CERT_IN_CHAIN")}, "a no_request failed; network"},
		"or had a spare connection": {[]fact{unused}, "a no_request suspect; no_fault_seen"},

		"a refused renegotiation": {[]fact{twoAlerts, says(`Get "https://a.test/x": local error: tls: no renegotiation`)}, "a client_alert renegotiation failed; network"},
		"and damage elsewhere":    {[]fact{twoAlerts, worked("b", 0), says("b.test: tls: no renegotiation"), says("a.test: " + goSays)}, "a two_alerts failed; network; rerun; suspect a"},
		"an upload cut off":       {[]fact{tunnel("a", 999, uploaded, byServer), says("write tcp: use of closed network connection")}, "a cut failed; network; rerun; suspect a"},
		"a socket closed at home": {[]fact{tunnel("a", large, byServer), says("use of closed network connection")}, "no_fault_seen"},
		"a request's deadline":    {[]fact{tunnel("a", 999, quiet), says(`Get "https://a.test/x": context deadline exceeded`)}, "a silent failed; network; rerun"},
		"a pod's deadline":        {[]fact{tunnel("a", 999, quiet), says("Error: INSTALLATION FAILED: context deadline exceeded")}, "no_fault_seen"},

		"an outage":                {[]fact{tunnel("a", 999), tunnel("b", 999), says(outage)}, "a failed; network; rerun"},
		"of the one host in use":   {[]fact{tunnel("a", 999), tunnel("b", 999, earlier), says("returned error: 503")}, "a failed; maybe_network; rerun"},
		"of one host or another":   {[]fact{tunnel("a", 999), tunnel("b", 999), says("returned error: 503")}, "no_fault_seen"},
		"or of one that went past": {[]fact{tunnel("a", 999), wentPast(curl), says(outage)}, "a failed; maybe_network; rerun"},
		"or the proxy's refusal": {
			[]fact{tunnel("a", 999), fault("b", inspect.DNSFailure, "", func(f *inspect.Fault) { f.Time, f.Evidence.ProxyStatus = end.Add(-time.Second), 502 }), says("returned error: 502")},
			"b failed; maybe_network",
		},
		"an outage long before":    {[]fact{tunnel("a", 999, earlier), said(time.Hour, outage), says("no such file")}, "no_fault_seen"},
		"an outage that it left":   {[]fact{tunnel("a", 999), said(time.Second, outage), host("b", func(h *Host) { h.Asked = end })}, "no_fault_seen"},
		"an outage with no tunnel": {[]fact{says(outage)}, "no_fault_seen"},
		"a rate limit":             {[]fact{tunnel("a", 999), says("403: rate limit exceeded for https://a.test/x")}, "a rate_limited failed; network"},
		"a page for data":          {[]fact{tunnel("a", 999), says("invalid character '<' looking for beginning of value")}, "a web_page failed; maybe_network"},

		"a blocked update check": {[]fact{fault("b", inspect.DNSFailure, inspect.CauseNoSuchName, longAgo), says("Error: Missing required argument")}, "b no_such_name failed; maybe_network"},
		"a slow look-up":         {[]fact{slow, says("Client.Timeout exceeded")}, "a slow failed; network"},
		"it had just worked":     {[]fact{worked("a", time.Second), refused}, "a refused worked_earlier failed; network; rerun"},
		"it never worked":        {[]fact{worked("b", time.Second), refused}, "a refused failed; network"},
		"too many at once": {
			[]fact{worked("a", time.Second), refused, host("a", func(h *Host) { h.Failures, h.FewestOpen, h.MostOpen = 3, 8, 8 })},
			"a refused connection_limit failed; network; rerun",
		},
		"an allow-list":            {[]fact{fault("a", inspect.HandshakeFailed, inspect.CauseReset, because(inspect.ReasonNameFiltered))}, "a reset name_filtered failed; network"},
		"a certificate that flips": {[]fact{worked("a", time.Second), host("a", func(h *Host) { h.WrongCertificate = true })}, "no_fault_seen; rerun; record a"},

		"damage went past":      {[]fact{tunnel("a", large), wentPast(curl), says(goSays)}, "maybe_network"},
		"and nothing was wrong": {[]fact{tunnel("a", large), wentPast(curl), says("no such file")}, "no_fault_seen"},
		"a check finds why":     {[]fact{wentPast(Bypass{Target: at("c"), Fault: &inspect.Fault{Kind: inspect.DNSFailure}}), says("getaddrinfo ENOTFOUND")}, "network"},
	} {
		v := Judge(Facts{Tries: []Try{tryOf(c.facts...)}}, auto)
		if got := brief(v); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
		for _, f := range v.ByTry[0] {
			if again := Judge(Facts{Faults: []inspect.Fault{f.Fault()}, Passed: v.Account.Cause == "" && f.Impact() != inspect.ImpactFailed}, Flags{}).Findings[0]; again.Impact() != f.Impact() || again.Summary != f.Summary {
				t.Errorf("%s: a collector makes %+v of %+v", name, again, f)
			}
		}
	}
}

func TestAccountAgreesWithItsFindings(t *testing.T) {
	lasting := fault("a", inspect.ServerError, "", func(f *inspect.Fault) { f.Fate, f.Evidence.Status = inspect.Unknown, 503 })
	checked := func(host string, kind inspect.Kind, cause inspect.Cause) fact {
		target := inspect.Target{Host: host, Port: 80}
		return wentPast(Bypass{Target: target, Fault: &inspect.Fault{Target: target, Kind: kind, Evidence: inspect.Evidence{Cause: cause}}})
	}
	for name, c := range map[string]struct {
		facts   []fact
		cause   inspect.AccountCause
		summary string
	}{
		"a decrypted 503":  {[]fact{lasting, said(-time.Second, "The requested URL returned error: 503")}, inspect.ByNetwork, "The server did it"},
		"a failed look-up": {[]fact{fault("b", inspect.DNSFailure, inspect.CauseNoSuchName, longAgo), says("no such file")}, inspect.MaybeNetwork, "point to dns_failure on b.test"},
		"a warning":        {[]fact{tunnel("a", large, dropped, earlier)}, inspect.MaybeNetwork, "not that the command failed of it"},
		"an empty setting": {[]fact{checked("localhost", inspect.HandshakeFailed, inspect.CauseRefused), says("connection refused")}, inspect.NoFaultSeen, "not the network"},
		"a proxy of its own": {
			[]fact{checked("squid", inspect.DNSFailure, inspect.CauseNoSuchName), says("proxyconnect tcp: dial tcp: lookup squid: no such host")},
			inspect.ByNetwork, "a proxy of its own, squid",
		},
	} {
		v := Judge(Facts{Tries: []Try{tryOf(c.facts...)}}, auto)
		if v.Account.Cause != c.cause || !strings.Contains(v.Account.Summary, c.summary) {
			t.Errorf("%s: %+v", name, v.Account)
		}
		for _, f := range v.ByTry[0] {
			if f.Impact() == inspect.ImpactFailed && strings.Contains(v.Account.Summary, "not that") {
				t.Errorf("%s: %q beside a failure", name, v.Account.Summary)
			}
		}
	}
}

func TestLadderClimbsOnEvidenceAndDownWhereDecryptingFails(t *testing.T) {
	suspicion := func(name string) Try { return tryOf(tunnel(name, large, dropped)) }
	proof := tryOf(tunnel("a", large, dropped), says(goSays))
	refusal := tryOf(fault("a", inspect.CANotTrusted, ""))
	onRecord := host("a", func(h *Host) { h.ForItsRecord = true })
	java := func(t *Try) { t.Programs = []string{"java"} }
	for name, c := range map[string]struct {
		tries []Try
		// want has whether to rerun, whether on the top rung, whether a is spared, and the lessons.
		want string
	}{
		"suspicion":                 {[]Try{suspicion("a")}, "true true false 1"},
		"the same suspicion again":  {[]Try{suspicion("a"), suspicion("a")}, "false true false 0"},
		"suspicion of another host": {[]Try{suspicion("a"), suspicion("b")}, "true true false 1"},
		"a refused CA":              {[]Try{refusal}, "true false true 1"},
		"damage after a refused CA": {[]Try{refusal, proof}, "true false true 0"},
		"decrypted in vain":         {[]Try{tryOf(onRecord)}, "true false true 1"},
		"decrypted, and healed":     {[]Try{tryOf(onRecord, fault("a", inspect.BadRecordMAC, "", spared))}, "false false false 0"},
		"decrypted, and a typo":     {[]Try{tryOf(onRecord, fault("b", inspect.DNSFailure, ""))}, "false false false 0"},
		"a Java that went past":     {[]Try{tryOf(java, says("Tag mismatch!"))}, "true true false 0"},
	} {
		v := Judge(Facts{Tries: c.tries}, auto)
		if got := fmt.Sprint(v.Rerun != "", v.Ladder.Decrypting, v.Ladder.Spares(at("a")), len(v.Lessons)); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestClientThatStaysTunnelledIsNotPromisedDecrypting(t *testing.T) {
	damaged := tryOf(tunnel("a", large, dropped), says("Tag mismatch!"))
	v := Judge(Facts{Tries: []Try{damaged, damaged}}, auto)
	if first, second := v.ByTry[0][0].Advice, v.ByTry[1][0].Advice; !strings.Contains(first, "auto decrypts") || !strings.Contains(second, "roots or a protocol of its own") || v.Change.Decrypt != nil {
		t.Errorf("%s\n%s\n%+v", first, second, v.Change)
	}
}

func TestWrongCertificateIsToBlameThoughTheHostWorkedLater(t *testing.T) {
	wrong := fault("a", inspect.WrongCertificate, "", longAgo)
	gotAll := host("a", func(h *Host) { h.Whole = inspect.Transfer{Time: end.Add(-time.Second), Received: 2 * large} })
	v := Judge(Facts{Tries: []Try{tryOf(wrong, gotAll, says("x509: certificate is valid for *.vault.azure.net, not a.test"))}}, Flags{})
	if v.Account.Cause != inspect.ByNetwork {
		t.Errorf("%+v", v.Account)
	}
}

func TestLostReplyToAWriteIsToBlameThoughTheHostWorkedLater(t *testing.T) {
	try := tryOf(fault("a", inspect.BadRecordMAC, inspect.CauseBadMAC, longAgo),
		host("a", func(h *Host) { h.Whole = inspect.Transfer{Time: end, Received: large} }),
		said(time.Millisecond, `Put "https://a.test/state?comp=lease": HTTP response was nil; connection may have been reset`))
	try.Faults[0].Evidence.Obstacle = inspect.ObstacleEffect
	if v := Judge(Facts{Tries: []Try{try}}, Flags{}); v.Account.Cause != inspect.ByNetwork {
		t.Errorf("%+v", v.Account)
	}
}

func TestRerunThatPassesHealsWhatItGotPast(t *testing.T) {
	typo := fault("b", inspect.DNSFailure, inspect.CauseNoSuchName, longAgo)
	v := Judge(Facts{Tries: []Try{tryOf(typo, tunnel("a", large, dropped), says("a.test: "+goSays)), tryOf(passed, typo)}}, auto)
	if first := v.ByTry[0]; len(first) != 2 || first[0].Impact() != inspect.ImpactSuspect || first[1].Evidence.Remedy != inspect.RemedyRerun {
		t.Errorf("%+v", first)
	}
}

func TestEachFailedCloneCountsOnce(t *testing.T) {
	var facts []fact
	for i := range 30 {
		before := time.Duration(30-i) * 200 * time.Millisecond
		then := func(t *inspect.Transfer) { t.Time, t.Dropped = end.Add(-before), i%3 == 1 }
		if i%3 == 0 {
			facts = append(facts, tunnel("sound", large, then))
			continue
		}
		const gitSays = "GnuTLS recv error (-24): Decryption has failed.\nfatal: early EOF\n"
		facts = append(facts, tunnel("damaged", large, then), said(before-time.Millisecond, gitSays), said(before-2*time.Millisecond, gitSays))
	}
	if got := brief(Judge(Facts{Tries: []Try{tryOf(facts...)}}, Flags{})); strings.Count(got, "damaged command_said") != 20 || strings.Contains(got, "sound") {
		t.Error(got)
	}
}

func TestChangeAndAdviceKnowTheFlagsInForce(t *testing.T) {
	flags := func(intercept, except string, args ...string) (f Flags) {
		var excepted config.Interception
		if f.Intercept.Add(intercept) != nil || excepted.Add(except) != nil {
			t.Fatal(intercept, except)
		}
		f.Intercept.Except, f.Decrypting, f.Args = excepted.Hosts, len(f.Intercept.Hosts) > 0, args
		return f
	}
	damage := tunnel("a", large, dropped)
	unhealed := func(o inspect.Obstacle) fact {
		return fault("a", inspect.BadRecordMAC, inspect.CauseBadMAC, stoppedBy(o))
	}
	for name, c := range map[string]struct {
		flags          Flags
		facts          []fact
		change, advice string
	}{
		"no flags":             {flags("", "", "git", "clone"), []fact{damage}, "{[a.test] [] false false false true}", "Add --intercept auto"},
		"under a template":     {Flags{Inputs: true}, []fact{damage}, "{[a.test] [] false false false false}", "Set the input intercept"},
		"auto":                 {flags("auto", ""), []fact{damage}, "{[a.test] [] false false false false}", "auto decrypts a.test"},
		"an exception":         {flags("auto", "a.test"), []fact{damage}, "{[] [] false false false false}", "kept from being decrypted"},
		"listed, and its own":  {flags("a.test", ""), []fact{damage}, "{[] [] false false false false}", "roots or a protocol of its own"},
		"a private CA":         {flags("", ""), []fact{tunnel("a", large, dropped, unverified)}, "{[] [] false false false false}", "does not verify here"},
		"only observing":       {Flags{}, []fact{unhealed(inspect.ObstacleObserveOnly)}, "{[] [] false true false false}", "Without --observe-only"},
		"the system's store":   {Flags{}, []fact{unhealed(inspect.ObstacleUntrustedCA)}, "{[] [] false false true false}", "tlsmedic trust"},
		"a client's own key":   {Flags{}, []fact{unhealed(inspect.ObstacleNeedsTunnel)}, "{[] [a.test] false false false false}", "--no-intercept"},
		"healing has given up": {auto, []fact{unhealed(inspect.ObstacleNoProgress), damage}, "{[] [] false false false false}", "protected link"},
	} {
		v := Judge(Facts{Tries: []Try{tryOf(c.facts...)}}, c.flags)
		if advice := v.ByTry[0][0].Advice; fmt.Sprint(v.Change) != c.change || !strings.Contains(advice, c.advice) || strings.Contains(advice, "Add --intercept") != (name == "no flags") {
			t.Errorf("%s: %v, %s", name, v.Change, advice)
		}
	}
}

func TestOnlyCommandsThatReadAreRepeatable(t *testing.T) {
	for line, want := range map[string]bool{
		"terraform init": true, "/opt/tofu.exe -chdir=prod init -upgrade": true, "git clone URL": true, "curl -sSfLo out URL": true, "npm ci": true, "mvn -B clean verify": true,
		"terraform apply": false, "terraform destroy": false, "terraform init -migrate-state": false, "pulumi up": false, "git push": false, "npm publish": false,
		"curl -sd x URL": false, "curl --upload-file x URL": false, "mvn package deploy": false, "sh -c terraform init": false, "terraform initialise": false,
	} {
		if repeatable(strings.Fields(line)) != want {
			t.Errorf("%s: want %v", line, want)
		}
	}
}

func TestDeployThatLostItsStateIsNeverRepeated(t *testing.T) {
	comesAndGoes := fault("a", inspect.HandshakeFailed, inspect.CauseReset, because(inspect.ReasonNotRepeated))
	for want, sign := range map[string]fact{
		"terraform -chdir=prod state push errored.tfstate": func(t *Try) { t.ErroredState = "prod/errored.tfstate" },
		"terraform state push errored.tfstate":             says("Error: Failed to persist state to backend"),
		"terraform force-unlock LOCK_ID":                   says("│ Error releasing the state\n│ lock"),
		"pulumi cancel && pulumi refresh":                  says("the stack is currently locked by 1 lock(s)"),
	} {
		v := Judge(Facts{Tries: []Try{tryOf(comesAndGoes, sign)}}, auto)
		if advice := v.ByTry[0][0].Advice; v.Rerun != "" || v.Change.Rerun || v.Account.Command != want || strings.Contains(advice, "again") {
			t.Errorf("%s: %+v", want, v)
		}
	}
	lostReply := tryOf(fault("a", inspect.BadRecordMAC, inspect.CauseBadMAC, stoppedBy(inspect.ObstacleEffect)))
	if v := Judge(Facts{Tries: []Try{lostReply}}, Flags{Args: []string{"tofu", "destroy"}}); v.Change.Rerun || v.Account.Command != "tofu plan -refresh=false" {
		t.Errorf("%+v", v)
	}
}
