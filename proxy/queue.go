package proxy

import (
	"fmt"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/task"
	"github.com/tlsmedic/tlsmedic/internal/diagnose/judge"
)

const (
	// batchTime lets routine records gather, so that a busy proxy wakes the queue once for many.
	batchTime = 20 * time.Millisecond
	// queueLimit holds the backlog behind a blocked observer to some megabytes.
	queueLimit = 32 << 10
)

// A queue calls observers in order on a goroutine of its own, so that one which
// blocks or panics harms no connection.
type queue struct {
	observers []Observer
	// delivering is held while observers are being called.
	delivering sync.Mutex

	mu      sync.Mutex
	waiting []delivery
	dropped int
	timer   *time.Timer // flushes what is waiting
}

type delivery struct {
	to     []Observer
	record inspect.Record
}

// newQueue returns a queue for observers.
func newQueue(observers []Observer) *queue { return &queue{observers: observers} }

// Emit queues a record for the queue's observers. It never blocks.
func (q *queue) Emit(record inspect.Record) { q.add(delivery{q.observers, record}) }

// Divert returns an Emit for records that go to observer alone.
func (q *queue) Divert(observer Observer) func(inspect.Record) {
	to := []Observer{observer}
	return func(record inspect.Record) { q.add(delivery{to, record}) }
}

func (q *queue) add(d delivery) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == queueLimit {
		q.dropped++
		return
	}
	if len(q.waiting) == 0 {
		q.timer = time.AfterFunc(batchTime, q.Flush)
	}
	q.waiting = append(q.waiting, d)
	if urgent(d.record) && q.timer.Stop() {
		go q.Flush()
	}
}

// urgent reports whether a record may tell of damage, which an observer may want to act on before the client tries again.
func urgent(record inspect.Record) bool {
	switch r := record.(type) {
	case inspect.Fault, inspect.Departure:
		return true
	case inspect.Transfer:
		return r.Dropped
	}
	return false
}

// Flush returns when every record so far has been observed.
func (q *queue) Flush() {
	q.delivering.Lock()
	defer q.delivering.Unlock()
	for _, d := range q.take() {
		record := judged(d.record)
		for _, observer := range d.to {
			q.deliver(observer, record)
		}
	}
}

func (q *queue) take() []delivery {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch := q.waiting
	if q.dropped > 0 {
		detail := fmt.Sprintf("an observer was so slow that %d records were lost", q.dropped)
		batch = append(batch, delivery{q.observers, inspect.Notice{Reason: "records_dropped", Detail: detail}})
	}
	q.waiting, q.dropped = nil, 0
	if q.timer != nil {
		q.timer.Stop()
	}
	return batch
}

// deliver tells all observers of a panic, unless that news is what caused it.
func (q *queue) deliver(observer Observer, record inspect.Record) {
	defer func() {
		cause := recover()
		if notice, _ := record.(inspect.Notice); cause == nil || notice.Reason == "panic" {
			return
		}
		notice := task.PanicNotice(fmt.Sprint(cause))
		for _, other := range q.observers {
			q.deliver(other, notice)
		}
	}()
	observer.Observe(record)
}

// judged turns a fault into its finding, and returns any other record as it is.
func judged(record inspect.Record) inspect.Record {
	if fault, ok := record.(inspect.Fault); ok {
		return judge.Alone(fault)
	}
	return record
}
