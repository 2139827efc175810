package consumer

// turn is a lock that may be held across a request. Unlike a sync.Mutex, waiting
// for it lets the fake time of a testing/synctest bubble move on.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) Lock()   { t <- struct{}{} }
func (t turn) Unlock() { <-t }

func (t turn) TryLock() bool {
	select {
	case t <- struct{}{}:
		return true
	default:
		return false
	}
}
