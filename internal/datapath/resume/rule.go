package resume

import "github.com/tlsmedic/tlsmedic/inspect"

// reach is how much of a request may have got to the origin.
type reach int

const (
	reachedNothing reach = iota // no byte was written, or the origin said that it did not take the request
	reachedPart                 // the body was cut short, or the origin answered it with a bad-MAC alert
	reachedWhole
)

// A situation is all that decides whether a request may be sent again.
type situation struct {
	effect effect
	reach  reach
	// lost says that some of its body, or of a reply that had to be held, has passed and was not kept.
	lost bool
}

// obstacle answers "may this be sent again?". It returns "" for yes, and otherwise why not.
func (s situation) obstacle() inspect.Obstacle {
	switch {
	case s.reach == reachedNothing, s.effect.reads():
	case s.effect == effectLayer: // The registry is asked first what it has.
	case s.effect == effectStream:
		return inspect.ObstacleStream
	case s.effect == effectUnknown, s.reach == reachedWhole:
		return inspect.ObstacleEffect
	case s.effect == effectConditional:
		return inspect.ObstacleConditional
	}
	if s.lost {
		return inspect.ObstacleTooLarge
	}
	return ""
}
