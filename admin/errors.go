package admin

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Errors of this package. Match them with [errors.Is].
var (
	// ErrExists means that a topic or group exists with other settings than those asked for.
	ErrExists = errors.New("admin: exists with other settings")
	// ErrGroupNotFound means that no broker knows the group.
	ErrGroupNotFound = errors.New("admin: group not found")
	// ErrGroupActive means that the group's members have to stop first.
	ErrGroupActive = errors.New("admin: the group is active")
	// ErrMessageNotFound means that no broker holds the message.
	ErrMessageNotFound = errors.New("admin: message not found")
	// ErrTruncated comes with a result that may be incomplete because of a broker's limit.
	ErrTruncated = errors.New("admin: the result is truncated")
)

// PartialError says which servers a call failed on, which may be all of them.
// What it changed on the others stays, and repeating it finishes the job.
// [errors.Is] and [errors.As] look into every failure.
type PartialError struct {
	// Succeeded and Failed hold brokers by name and name servers by address.
	Succeeded []string
	Failed    map[string]error

	op string
}

func (e *PartialError) Error() string {
	var failures []string
	for _, server := range slices.Sorted(maps.Keys(e.Failed)) {
		failures = append(failures, fmt.Sprintf("%s: %v", server, e.Failed[server]))
	}
	return fmt.Sprintf("admin: %s failed on %d of %d servers: %s",
		e.op, len(e.Failed), len(e.Failed)+len(e.Succeeded), strings.Join(failures, "; "))
}

// Unwrap returns the failures in the order of their servers' names.
func (e *PartialError) Unwrap() (errs []error) {
	for _, server := range slices.Sorted(maps.Keys(e.Failed)) {
		errs = append(errs, e.Failed[server])
	}
	return errs
}

func (e *PartialError) record(server string, err error) {
	if err == nil {
		e.Succeeded = append(e.Succeeded, server)
		return
	}
	if e.Failed == nil {
		e.Failed = make(map[string]error)
	}
	e.Failed[server] = err
}

func (e *PartialError) orNil() error {
	if len(e.Failed) == 0 {
		return nil
	}
	slices.Sort(e.Succeeded)
	return e
}
