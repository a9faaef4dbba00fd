package budget

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestConnectionsTakeWhatTheBudgetLeaves(t *testing.T) {
	b, admitted := ForLimit(200*connectionCost), 0
	for range 200 {
		if b.Admit() {
			admitted++
		}
	}
	if b.Leave(); admitted != 175 || !b.Admit() || b.Admit() {
		t.Errorf("admitted %d, or the room of one that left was not given to exactly one", admitted)
	}
}

func TestQuietStreamLendsItsWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(8 << 20)
		w := b.NewWindow(0, time.Second)
		w.Grow(4<<20, Half)
		w.Wait()
		time.Sleep(2 * time.Second)
		quiet := b.Used()
		w.Resume()
		if quiet != 0 || b.Used() != 4<<20 {
			t.Errorf("%d bytes count while it is quiet, and %d after", quiet, b.Used())
		}
	})
}
