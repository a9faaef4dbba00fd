// Package task runs the data path's goroutines, so that a shutdown can wait for them and a panic ends only one.
package task

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

// stackLimit keeps the top of a panic's stack, where the cause is.
const stackLimit = 2 << 10

// A Group counts the work that may yet emit a record.
type Group struct {
	Counter
	ctx  context.Context
	emit func(inspect.Record)
}

// NewGroup returns a group whose work is cut short when ctx ends, and which tells emit of panics.
func NewGroup(ctx context.Context, emit func(inspect.Record)) *Group {
	return &Group{ctx: ctx, emit: emit}
}

// Context ends when the proxy stops waiting for its clients.
func (g *Group) Context() context.Context { return g.ctx }

// Go runs work in the background.
func (g *Group) Go(work func()) {
	g.Add(1)
	go func() {
		defer g.Done()
		defer g.Recover()
		growStack(0)
		work()
	}()
}

// stackNeeded is about what a connection's steps, or package net's dial, come to use.
const stackNeeded = 10 << 10

// growStack has a new goroutine's stack moved once, while it is empty, and not several times with many frames on it.
//
//go:noinline
func growStack(at int) byte {
	var room [stackNeeded]byte
	return room[at]
}

// Recover reports a panic, and ends it. It must be deferred.
func (g *Group) Recover() {
	if cause := recover(); cause != nil {
		g.emit(PanicNotice(fmt.Sprint(cause)))
	}
}

// PanicNotice describes the panic that the calling goroutine has just recovered from.
func PanicNotice(cause string) inspect.Notice {
	detail := sanitize.Error(fmt.Errorf("%s", cause)) + ": " + sanitize.Line(string(debug.Stack()), stackLimit)
	return inspect.Notice{Reason: "panic", Detail: detail}
}

// A Counter is a WaitGroup that can be read, and waited for in a select. The zero value is ready to use.
type Counter struct {
	mu   sync.Mutex
	n    int
	zero chan struct{} // nil while nobody waits
}

// Add changes the count, and returns it.
func (c *Counter) Add(delta int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.n += delta
	c.wake()
	return c.n
}

// Done takes one off the count.
func (c *Counter) Done() { c.Add(-1) }

// Count returns the count.
func (c *Counter) Count() int { return c.Add(0) }

// Zero returns a channel that closes once the count is zero.
func (c *Counter) Zero() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.zero == nil {
		c.zero = make(chan struct{})
	}
	defer c.wake()
	return c.zero
}

// Wait reports whether the count has reached zero before ctx has ended.
func (c *Counter) Wait(ctx context.Context) bool {
	select {
	case <-c.Zero():
		return true
	case <-ctx.Done():
		return c.Count() == 0
	}
}

func (c *Counter) wake() {
	if c.n == 0 && c.zero != nil {
		close(c.zero)
		c.zero = nil
	}
}

// Closed reports whether signal has been closed.
func Closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
