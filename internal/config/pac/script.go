// Package pac runs proxy auto-config files: JavaScript whose FindProxyForURL
// names the proxies that lead to a URL.
package pac

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
)

const (
	// timeLimit covers one call with its look-ups, and ends before Terraform's 10 s for a handshake do.
	timeLimit = 5 * time.Second
	// memoryLimit is how far the heap may grow during one call. It is looked at every memoryPoll.
	memoryLimit = 256 << 20
	memoryPoll  = 10 * time.Millisecond
	// depthLimit stops a function that calls itself without end.
	depthLimit = 1000
	// callLimit bounds the calls under way, each of which needs an interpreter.
	callLimit = 32
)

// Errors of a script are clauses that follow its name.
var (
	errTooLarge = fmt.Errorf("is larger than %d MiB", sizeLimit>>20)
	errTooSlow  = fmt.Errorf("gave no answer within %v", timeLimit)
	errGreedy   = fmt.Errorf("used more than %d MiB of memory", memoryLimit>>20)
	errNoEntry  = errors.New("defines no function FindProxyForURL")
	errWebPage  = errors.New("is a web page, not JavaScript")
	errNoDNS    = fmt.Errorf("%w, since DNS did not answer its look-ups", errTooSlow)
)

// prelude gives scripts RegExp.$1 and its siblings, which browsers have and goja lacks.
const prelude = `(function (exec) {
	RegExp.prototype.exec = function (text) {
		var match = exec.call(this, text);
		for (var i = 1; match && i <= 9; i++) RegExp["$" + i] = match[i] || "";
		return match;
	};
})(RegExp.prototype.exec)`

// A script is a compiled PAC file. Many goroutines may call it at once.
type script struct {
	program *goja.Program
	network Network
	calls   chan struct{}
	idle    sync.Pool // of *interpreter
	// silence is when a look-up last turned out to hang, or nil.
	silence atomic.Pointer[time.Time]
}

// An interpreter has run the script's top level, and serves one call at a time.
type interpreter struct {
	vm   *goja.Runtime
	find goja.Callable
	// call is the one that it is serving.
	call *call
}

// A call is one question to a script.
type call struct {
	ctx       context.Context
	url, host string
	// resolving stays set if the call's time ends during a look-up.
	resolving atomic.Bool
}

// cutShort says why a call's context has ended. It may have spent its time behind other calls whose look-ups hung.
func (s *script) cutShort(c *call) error {
	cause, silence := context.Cause(c.ctx), s.silence.Load()
	if errors.Is(cause, errTooSlow) && (c.resolving.Load() || silence != nil && time.Since(*silence) < timeLimit) {
		return errNoDNS
	}
	return cause
}

// lookup resolves a name for a call, and keeps what cutShort needs to know.
func (s *script) lookup(c *call, host string) []netip.Addr {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip}
	}
	defer time.AfterFunc(timeLimit/2, func() { s.silence.Store(new(time.Now())) }).Stop()
	c.resolving.Store(true)
	defer func() { c.resolving.Store(c.ctx.Err() != nil) }()
	return s.network.Lookup(c.ctx, host)
}

func newScript(program *goja.Program, network Network) *script {
	return &script{program: program, network: network, calls: make(chan struct{}, callLimit)}
}

// find returns what FindProxyForURL does. It keeps to the limits even while
// the script is inside a built-in function, which cannot be interrupted.
func (s *script) find(ctx context.Context, url, host string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeLimit, errTooSlow)
	defer cancel()
	c := &call{ctx: ctx, url: url, host: host}
	select {
	case s.calls <- struct{}{}:
	case <-ctx.Done():
		return "", s.cutShort(c)
	}

	var (
		answer string
		err    error
	)
	done, heapAtStart := make(chan struct{}), heapSize()
	go func() {
		defer close(done)
		defer func() { <-s.calls }()
		answer, err = s.answer(c)
	}()
	poll := time.NewTicker(memoryPoll)
	defer poll.Stop()
	for {
		select {
		case <-done:
			if ctx.Err() != nil { // A look-up was cut short, so the answer may be wrong.
				return "", s.cutShort(c)
			}
			return answer, err
		case <-ctx.Done():
			return "", s.cutShort(c)
		case <-poll.C:
			if heapSize() > heapAtStart+memoryLimit {
				return "", errGreedy
			}
		}
	}
}

func heapSize() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func (s *script) answer(c *call) (answer string, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("failed: %v", cause)
		}
	}()
	in, ok := s.idle.Get().(*interpreter)
	if !ok {
		in = s.newInterpreter()
	}
	in.call = c
	release := context.AfterFunc(c.ctx, func() { in.vm.Interrupt(nil) })
	answer, err = in.run(s.program)
	if release() && err == nil {
		s.idle.Put(in)
	}
	return answer, err
}

func (s *script) newInterpreter() *interpreter {
	in := &interpreter{vm: goja.New()}
	in.vm.SetMaxCallStackSize(depthLimit)
	in.vm.SetParserOptions(parser.WithDisableSourceMaps)
	in.define(s.network, func(host string) []netip.Addr { return s.lookup(in.call, host) })
	_, _ = in.vm.RunString(prelude) // A test shows that it runs.
	return in
}

func (in *interpreter) run(program *goja.Program) (string, error) {
	if in.find == nil {
		if _, err := in.vm.RunProgram(program); err != nil {
			return "", thrown(err)
		}
		// Windows prefers the second, whose look-ups know IPv6.
		for _, name := range []string{"FindProxyForURL", "FindProxyForURLEx"} {
			if find, ok := goja.AssertFunction(in.vm.Get(name)); ok {
				in.find = find
			}
		}
		if in.find == nil {
			return "", errNoEntry
		}
	}
	result, err := in.find(goja.Undefined(), in.vm.ToValue(in.call.url), in.vm.ToValue(in.call.host))
	switch {
	case err != nil:
		return "", thrown(err)
	case goja.IsNull(result): // Netscape's definition: no proxy.
		return "", nil
	case !goja.IsString(result):
		return "", fmt.Errorf("returned no string for %s", in.call.host)
	}
	return result.String(), nil
}

func thrown(err error) error {
	if errors.As(err, new(*goja.StackOverflowError)) {
		return errors.New("calls itself without end")
	}
	exception, ok := errors.AsType[*goja.Exception](err)
	if !ok {
		return fmt.Errorf("failed: %w", err)
	}
	for _, frame := range exception.Stack() {
		if line := frame.Position().Line; line > 0 {
			return fmt.Errorf("failed on line %d: %s", line, exception.Value())
		}
	}
	return fmt.Errorf("failed: %s", exception.Value())
}
