package consumer

import (
	"math/bits"

	"github.com/sirupsen/logrus"
)

// The lines a second, and in a burst, that a consumer logs about failed messages.
const failureLogRate, failureLogBurst = 10, 100

// logFailure tells of the failures that someone must act on, whose causes no broker
// keeps: a dead letter, and an ordered message that holds up others. The latter
// is logged at its 1st, 2nd, 4th, 8th retry and so on. e.mu is held.
func (e *engine) logFailure(d *Delivery, v verdict) {
	var text string
	switch {
	case e.instance == nil: // a standalone delivery
		return
	case v.deadLetter:
		text = "giving up on a message: it goes to the dead-letter topic"
	case e.settings.order != Unordered && bits.OnesCount(uint(d.Retries)) == 1:
		text = "an ordered message keeps failing, and holds up those behind it"
	default:
		return
	}
	if !e.failureLog.Allow() {
		return
	}
	fields := logrus.Fields{"group": e.group, "queue": d.Queue.String(), "offset": d.Offset, "id": d.ID, "retries": d.Retries}
	e.afterwards = append(e.afterwards, func() { e.instance.Log.WithFields(fields).WithError(v.cause).Warn(text) })
}
