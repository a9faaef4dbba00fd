// Package event carries records from the data path to its observers.
package event

import (
	"fmt"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/datapath/task"
)

const (
	// batchTime lets routine records gather, so that a busy proxy wakes the queue once for many.
	batchTime = 20 * time.Millisecond
	// queueLimit holds the backlog behind a blocked observer to some megabytes.
	queueLimit = 32 << 10
)

// An Observer takes one record at a time.
type Observer func(inspect.Record)

// A Queue calls observers in order on a goroutine of its own, so that one which
// blocks or panics harms no connection.
type Queue struct {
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

// NewQueue returns a queue for observers.
func NewQueue(observers []Observer) *Queue { return &Queue{observers: observers} }

// Emit queues a record for the queue's observers. It never blocks.
func (q *Queue) Emit(record inspect.Record) { q.add(delivery{q.observers, record}) }

// Divert returns an Emit for records that go to observer alone.
func (q *Queue) Divert(observer Observer) func(inspect.Record) {
	to := []Observer{observer}
	return func(record inspect.Record) { q.add(delivery{to, record}) }
}

func (q *Queue) add(d delivery) {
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
	case inspect.Finding, inspect.Departure:
		return true
	case inspect.Transfer:
		return r.Dropped
	}
	return false
}

// Flush returns when every record so far has been observed.
func (q *Queue) Flush() {
	q.delivering.Lock()
	defer q.delivering.Unlock()
	for _, d := range q.take() {
		for _, observer := range d.to {
			q.deliver(observer, d.record)
		}
	}
}

func (q *Queue) take() []delivery {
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
func (q *Queue) deliver(observer Observer, record inspect.Record) {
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
	observer(record)
}
