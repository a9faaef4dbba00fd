package proxy

import (
	"testing"

	"github.com/tlsmedic/tlsmedic/inspect"
)

func TestFullQueueDropsAndSaysSo(t *testing.T) {
	blocked, release := make(chan struct{}), make(chan struct{})
	var got []inspect.Record
	q := newQueue([]Observer{observerFunc(func(record inspect.Record) {
		got = append(got, record)
		if len(got) == 1 {
			close(blocked)
			<-release
		}
	})})
	q.Emit(inspect.Timing{})
	<-blocked
	for range queueLimit + 7 {
		q.Emit(inspect.Timing{})
	}
	close(release)
	q.Flush()
	want := inspect.Notice{Reason: "records_dropped", Detail: "an observer was so slow that 7 records were lost"}
	if len(got) != queueLimit+2 || got[len(got)-1] != want {
		t.Errorf("%d records, the last %+v", len(got), got[len(got)-1])
	}
}
