package app

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/judge"
	"github.com/tlsmedic/tlsmedic/internal/statefile"
)

var (
	files    = inspect.Target{Host: "files.test", Port: 443}
	intranet = inspect.Target{Host: "intranet.test", Port: 8443}
)

func open(t *testing.T, dir string) *HostMemory {
	return OpenHostMemory(MemoryOptions{Dir: dir, LearnDamage: true, Failed: func(err error) { t.Error(err) }})
}

func damage(outcome inspect.Outcome) inspect.Finding {
	return inspect.Finding{Target: files, Kind: inspect.BadRecordMAC, Severity: inspect.Warning, Confidence: inspect.Confirmed, Outcome: outcome}
}

func TestWhatOutlastsTheProcess(t *testing.T) {
	refusal := inspect.Finding{Target: files, Kind: inspect.CANotTrusted, Severity: inspect.Error}
	for name, c := range map[string]struct {
		findings        []inspect.Finding
		damaged, tunnel bool
	}{
		"damage":                 {findings: []inspect.Finding{damage("")}, damaged: true},
		"a healed reset":         {findings: []inspect.Finding{{Target: files, Kind: inspect.ConnectionLost, Confidence: inspect.Confirmed, Outcome: inspect.Healed}}, damaged: true},
		"a slow server":          {findings: []inspect.Finding{{Target: files, Kind: inspect.ConnectionLost, Confidence: inspect.Confirmed, Outcome: inspect.Failed}}},
		"a tunnel's suspicion":   {findings: []inspect.Finding{{Target: files, Kind: inspect.BadRecordMAC, Confidence: inspect.Probable, Evidence: inspect.Evidence{Obstacle: inspect.ObstacleTunnel}}}},
		"a note":                 {findings: []inspect.Finding{{Target: files, Kind: inspect.ConnectionLost, Severity: inspect.Info}}},
		"a wrong certificate":    {findings: []inspect.Finding{{Target: files, Kind: inspect.WrongCertificate, Severity: inspect.Error}}},
		"a client certificate":   {findings: []inspect.Finding{{Target: files, Kind: inspect.ConnectionLost, Evidence: inspect.Evidence{Obstacle: inspect.ObstacleNeedsTunnel}}}, tunnel: true},
		"only refusals":          {findings: []inspect.Finding{damage(""), refusal}},
		"a refusal beside heals": {findings: []inspect.Finding{damage(inspect.Healed), refusal}, damaged: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				m := open(t, dir)
				for _, f := range c.findings {
					observe(m, f)
					synctest.Wait()
				}
				m.Close()
				m = open(t, dir)
				defer m.Close()
				if m.Damaged(files) != c.damaged || m.NeedsTunnel(files) != c.tunnel {
					t.Errorf("damaged %t, needs a tunnel %t", m.Damaged(files), m.NeedsTunnel(files))
				}
			})
		})
	}
}

// The clock of a bubble starts on 1 January 2000.
func TestVersion1OpensAndExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			wait            time.Duration
			damaged, tunnel bool
		}{{0, true, true}, {damageLife, false, true}, {tunnelLife, false, false}} {
			time.Sleep(c.wait)
			m := open(t, "testdata/v1")
			if m.Damaged(files) != c.damaged || m.NeedsTunnel(intranet) != c.tunnel || m.Damaged(intranet) {
				t.Errorf("%+v does not hold on %v", c, time.Now())
			}
			m.Close()
		}
	})
}

func TestProcessesShareTheFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		watcher := open(t, dir)
		defer watcher.Close()
		target := func(i int) inspect.Target { return inspect.Target{Host: fmt.Sprint("host", i), Port: 443} }
		var all sync.WaitGroup
		for i := range 8 {
			all.Go(func() {
				m := open(t, dir)
				m.Learn(judge.Lesson{Target: target(i), Learnt: judge.Proven})
				m.Close()
			})
		}
		all.Wait()
		time.Sleep(2 * syncPeriod)
		for i := range 8 {
			if !watcher.Damaged(target(i)) {
				t.Errorf("host %d was lost", i)
			}
		}
	})
}

func TestFileThatCannotBeUsed(t *testing.T) {
	for content, wantErr := range map[string]error{`{"version":2}`: statefile.ErrNewer, `{"vers`: nil} {
		synctest.Test(t, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), HostsFile)
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
			var failure error
			m := OpenHostMemory(MemoryOptions{Dir: filepath.Dir(path), LearnDamage: true, Failed: func(err error) { failure = err }})
			m.Learn(judge.Lesson{Target: files, Learnt: judge.Proven})
			m.Close()
			after, _ := os.ReadFile(path)
			if kept := string(after) == content; !m.Damaged(files) || !errors.Is(failure, wantErr) || kept != (wantErr != nil) {
				t.Errorf("%s became %s, with the error %v", content, after, failure)
			}
		})
	}
}

func TestDamageIsLearnedOnlyIfAskedFor(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	m := OpenHostMemory(MemoryOptions{Dir: dir})
	observe(m, damage(""))
	m.Close()
	if _, err := os.Stat(dir); m.Damaged(files) || err == nil {
		t.Error("the damage was remembered")
	}
}

func observe(m *HostMemory, f inspect.Finding) {
	for _, lesson := range judge.Judge(judge.Facts{Faults: []inspect.Fault{f.Fault()}}, judge.Flags{}).Lessons {
		m.Learn(lesson)
	}
}
