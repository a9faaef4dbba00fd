// Package task runs the data path's goroutines, so that a shutdown can wait for them and a panic ends only one.
package task

import (
	"context"
	"fmt"
	"runtime/debug"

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
