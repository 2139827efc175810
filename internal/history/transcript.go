package history

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// event is formatted only if somebody reads it.
type event struct {
	at        time.Duration
	who, what string
	message   Message
	place     Place
	args      []any // of a note, which has no who and whose what is a format
}

// transcript is a ring of the latest events.
type transcript struct {
	start  time.Time
	limit  int
	events []event
	oldest int
}

func (t *transcript) add(e event) {
	if t.limit == 0 {
		return
	}
	if e.at = time.Since(t.start); len(t.events) < t.limit {
		t.events = append(t.events, e)
		return
	}
	t.events[t.oldest], t.oldest = e, (t.oldest+1)%t.limit
}

func (t *transcript) note(format string, args ...any) { t.add(event{what: format, args: args}) }

// KeepTranscript has the latest events kept from now on, up to a limit.
func (h *History) KeepTranscript(limit int) {
	defer h.lock()()
	h.transcript = transcript{start: time.Now(), limit: limit}
}

// Note adds a line to the transcript. The arguments must not change afterwards.
func (h *History) Note(format string, args ...any) {
	defer h.lock()()
	h.transcript.note(format, args...)
}

// Transcript returns the events that were kept, one a line.
func (h *History) Transcript() string {
	defer h.lock()()
	var text strings.Builder
	t := &h.transcript
	for _, e := range slices.Concat(t.events[t.oldest:], t.events[:t.oldest]) {
		fmt.Fprintf(&text, "%9.3f ", e.at.Seconds())
		switch {
		case e.who == "":
			fmt.Fprintln(&text, fmt.Sprintf(e.what, e.args...))
		case e.message == 0:
			fmt.Fprintln(&text, e.who, e.what, e.place)
		default:
			fmt.Fprintf(&text, "%s %s #%d at %s\n", e.who, e.what, e.message, e.place)
		}
	}
	return text.String()
}
