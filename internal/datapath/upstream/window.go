package upstream

import (
	"time"

	"github.com/tlsmedic/tlsmedic/internal/datapath/budget"
)

// An HTTP/2 origin may send a stream's whole window though the client reads none
// of it, and net/http fixes the window for each connection. So a request claims
// the widest window that the budget allows, and takes a connection which has that one.
const (
	// wideWindow is net/http's own, and fills 600 Mbit/s at 50 ms.
	wideWindow   = 4 << 20
	mediumWindow = 512 << 10
	narrowWindow = 64 << 10
	leastWindow  = 8 << 10
	// quietAfter is how long a stream must wait for its origin before its empty window no longer counts.
	quietAfter = time.Second
)

// claimWindow returns one stream's part of the budget. An HTTP/1 request needs none, since the kernel holds its origin back.
func claimWindow(b *budget.Budget) (claim *budget.Window, window int64) {
	switch {
	case b.Take(wideWindow, budget.Half):
		window = wideWindow
	case b.Take(mediumWindow, budget.Most):
		window = mediumWindow
	case b.Take(narrowWindow, budget.Overdraft):
		window = narrowWindow
	default:
		window = leastWindow
		b.Add(window)
	}
	return b.NewWindow(window, quietAfter), window
}
