package budget

import "testing"

func TestConnectionsTakeWhatTheBudgetLeaves(t *testing.T) {
	b, admitted := forLimit(200*connectionCost), 0
	for range 200 {
		if b.Admit() {
			admitted++
		}
	}
	if b.Leave(); admitted != 175 || !b.Admit() || b.Admit() {
		t.Errorf("admitted %d, or the room of one that left was not given to exactly one", admitted)
	}
}
