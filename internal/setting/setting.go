// Package setting applies options and checks their ranges, in the same words for every package.
package setting

import (
	"cmp"
	"fmt"

	"github.com/rocketmq/rocketmq/internal/protocol"
)

// ErrNilOption refuses an option that is nil.
var ErrNilOption = protocol.Invalid("option", "it is nil")

// Apply runs the options in order, up to the first that fails.
func Apply[Settings any, Option ~func(*Settings) error](settings *Settings, options []Option) error {
	for _, option := range options {
		if option == nil {
			return ErrNilOption
		}
		if err := option(settings); err != nil {
			return err
		}
	}
	return nil
}

// Set stores an option's value, and refuses one that is outside low to high.
func Set[T cmp.Ordered](field *T, option string, value, low, high T) error {
	if fault := SetOrExplain(field, value, low, high); fault != "" {
		return protocol.Invalid(option, "%s", fault)
	}
	return nil
}

// SetOrExplain is [Set] for a caller that names the option itself. It returns
// what is wrong with the value, or "".
func SetOrExplain[T cmp.Ordered](field *T, value, low, high T) string {
	switch *field = value; {
	case cmp.Less(value, low): // as NaN is
		return fmt.Sprintf("%v is below the minimum of %v", value, low)
	case value > high:
		return fmt.Sprintf("%v is above the maximum of %v", value, high)
	}
	return ""
}
