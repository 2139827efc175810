package rocketmq

import (
	"errors"
	"fmt"
	"regexp"
)

// Errors that any role can return. Match them with [errors.Is].
var (
	// ErrClosed means that the role was shut down or its client was closed.
	ErrClosed = errors.New("rocketmq: closed")
	// ErrOutcomeUnknown means that the broker may or may not have stored the message.
	ErrOutcomeUnknown = errors.New("rocketmq: outcome unknown")
	// ErrNoNameServer means that no name server was configured or found.
	ErrNoNameServer = errors.New("rocketmq: no name server")
	// ErrTopicNotFound means that the cluster does not know the topic.
	ErrTopicNotFound = errors.New("rocketmq: topic not found")
	// ErrNoBroker means that no broker in the topic's route can serve the call.
	ErrNoBroker = errors.New("rocketmq: no broker available")
	// ErrAccessDenied means that the server refused the credentials or the operation.
	ErrAccessDenied = errors.New("rocketmq: access denied")
	// ErrUnsupported means that the server lacks the feature.
	ErrUnsupported = errors.New("rocketmq: not supported by the server")
	// ErrInvalid matches every [InvalidError].
	ErrInvalid = errors.New("rocketmq: invalid input")
)

// InvalidError is input that was refused before anything was sent.
type InvalidError struct {
	// What names the input: "topic", "body", "WithConcurrency" and so on.
	What string
	// Reason says what is wrong with it.
	Reason string
}

func (e *InvalidError) Error() string { return "rocketmq: invalid " + e.What + ": " + e.Reason }

// Is matches [ErrInvalid].
func (e *InvalidError) Is(target error) bool { return target == ErrInvalid }

// BrokerError is a refusal by a broker, name server or proxy.
type BrokerError struct {
	Code Code
	// Remark is the server's own explanation.
	Remark string
	// Addr is the server's address.
	Addr string
}

func (e *BrokerError) Error() string {
	return fmt.Sprintf("rocketmq: %s answered code %d: %s", e.Addr, e.Code, e.Remark)
}

// deniedRemark finds the failed ACL checks that a 4.9 broker (the first form)
// and the 5.x proxy (the others) report as a plain system error.
var deniedRemark = regexp.MustCompile(`AclException|^check signature failed|^username cannot be null|^User:.* (is not found|is disabled|has no permission)`)

// Is matches [ErrTopicNotFound], [ErrAccessDenied] and [ErrUnsupported] where
// the answer means that.
func (e *BrokerError) Is(target error) bool {
	switch target {
	case ErrTopicNotFound:
		return e.Code == CodeTopicNotFound
	case ErrAccessDenied:
		return e.Code == CodeNoPermission || e.Code == CodeSystemError && deniedRemark.MatchString(e.Remark)
	case ErrUnsupported:
		return e.Code == CodeUnsupported
	}
	return false
}

// PanicError is a panic in the application's code that the library caught.
type PanicError struct {
	// Value is what was passed to panic.
	Value any
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("rocketmq: panic: %v\n%s", e.Value, e.Stack) }
