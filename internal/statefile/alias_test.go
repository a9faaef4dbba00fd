package statefile

import "testing"

func TestAliasIsHeldByOneAndThenUsedAgain(t *testing.T) {
	dir := t.TempDir()
	first, releaseFirst := Alias(dir)
	second, releaseSecond := Alias(dir)
	defer releaseSecond()
	releaseFirst()
	third, releaseThird := Alias(dir)
	defer releaseThird()
	elsewhere, release := Alias(t.TempDir())
	defer release()
	if first == second || third != first || elsewhere == first {
		t.Errorf("got %s, %s and %s, and %s in another folder", first, second, third, elsewhere)
	}
}
