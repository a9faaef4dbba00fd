package dial

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/tlsmedic/tlsmedic/inspect"
	"github.com/tlsmedic/tlsmedic/internal/config/pac"
	"github.com/tlsmedic/tlsmedic/internal/datapath/parent"
	"github.com/tlsmedic/tlsmedic/internal/sanitize"
)

const (
	// fallbackPatience is how long a parent has to take a connection while there is another way. It allows for one lost SYN.
	fallbackPatience = 3 * time.Second
	// outageTime is how long a parent that could not be reached is skipped, and how often that is reported.
	outageTime = 30 * time.Second
)

var direct = []*url.URL{nil}

// Plan decides the route's parents by asking ways, which is nil for a direct connection.
// It leaves out those that are known to be down, but never the last way.
func (d *Dialer) Plan(ctx context.Context, route *Route, ways func(ctx context.Context, scheme string, target inspect.Target) ([]*url.URL, error)) error {
	route.Parents = direct
	if ways == nil {
		return nil
	}
	scheme := "https"
	if route.Plain {
		scheme = "http"
	}
	parents, err := ways(ctx, scheme, route.Target)
	var failure *parent.Error
	if err != nil {
		failure = &parent.Error{Cause: inspect.CausePAC, Detail: sanitize.Text(err.Error())}
		if pac.OutOfReach(err) {
			failure.Reason = inspect.ReasonPACOutOfReach
		}
	}
	switch {
	case len(parents) == 0 && failure != nil:
		return failure
	case len(parents) == 0:
		return nil
	}
	last := len(parents) - 1
	route.Parents = append(slices.DeleteFunc(slices.Clone(parents[:last]), d.outages.skips), parents[last])
	route.unplanned, route.Emit = failure, exceptGateways(route.Emit)
	return nil
}

// MayLeave reports whether the way after path may be tried, now that path has failed. A parent that answers is never passed by.
func (d *Dialer) MayLeave(path Path) bool {
	return path.Parent == nil || d.outages.of(path.Parent).failure != nil
}

// reportFallback records each failure that path has just made up for, once in outageTime.
func (d *Dialer) reportFallback(path Path) {
	report := func(failed *url.URL, failure *parent.Error) {
		found := inspect.Fault{
			Time: time.Now(), Target: path.Target, Kind: inspect.HandshakeFailed,
			Fate:     inspect.Spared,
			Evidence: inspect.Evidence{Remedy: inspect.RemedyNextParent},
		}
		failure.Symptom().Describe(&found.Evidence)
		if path.Parent == nil {
			found.Evidence.Remedy = inspect.RemedyDirect
		}
		path.Via(failed).Describe(&found.Evidence)
		path.Emit(found)
	}
	if path.unplanned != nil {
		d.outages.begin(planKey, path.unplanned)
		if failure := d.outages.report(planKey); failure != nil {
			report(nil, failure)
		}
	}
	for _, earlier := range path.Parents {
		if earlier == path.Parent {
			break
		}
		if failure := d.outages.report(keyOf(earlier)); failure != nil {
			report(earlier, failure)
		}
	}
}

// outages remembers for a while which parents could not be reached.
type outages struct {
	mu     sync.Mutex
	byName map[string]outage
}

type outage struct {
	failure  *parent.Error
	ends     time.Time
	reported bool
}

// planKey stands for the PAC file among the parents.
const planKey = "PAC"

func keyOf(proxy *url.URL) string {
	if proxy == nil {
		return ""
	}
	return proxy.Scheme + "://" + proxy.Host
}

// note begins or ends a parent's outage, by the result of going through it.
func (o *outages) note(proxy *url.URL, err error) {
	failure, _ := errors.AsType[*parent.Error](err)
	switch {
	case failure != nil && failure.Down:
		o.begin(keyOf(proxy), failure)
	case !errors.Is(err, context.Canceled):
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.byName, keyOf(proxy))
	}
}

// begin leaves an outage that is under way as it is.
func (o *outages) begin(key string, failure *parent.Error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(o.byName, func(_ string, known outage) bool { return now.After(known.ends) })
	if o.byName == nil {
		o.byName = map[string]outage{}
	}
	if _, known := o.byName[key]; !known {
		o.byName[key] = outage{failure: failure, ends: now.Add(outageTime)}
	}
}

// of returns the zero outage for a parent that has none.
func (o *outages) of(proxy *url.URL) outage {
	o.mu.Lock()
	defer o.mu.Unlock()
	if known := o.byName[keyOf(proxy)]; time.Now().Before(known.ends) {
		return known
	}
	return outage{}
}

// skips holds only once the outage has been reported, so that no parent is passed by in silence.
func (o *outages) skips(proxy *url.URL) bool { return o.of(proxy).reported }

// report returns an outage's failure the first time that it is asked.
func (o *outages) report(key string) *parent.Error {
	o.mu.Lock()
	defer o.mu.Unlock()
	known, ok := o.byName[key]
	if !ok || known.reported {
		return nil
	}
	known.reported = true
	o.byName[key] = known
	return known.failure
}
