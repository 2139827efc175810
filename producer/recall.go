package producer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/internal/instance"
	"github.com/rocketmq/rocketmq/internal/protocol"
)

// ErrTooLate means that a message cannot be recalled, because its time has come.
var ErrTooLate = errors.New("rocketmq: too late to recall the message")

// Recall cancels a message that was sent with DeliverAt, by the RecallHandle of
// its [Result]. Any producer may do so, and repeating it is harmless. A broker
// without recallMessageEnable gives [rocketmq.ErrUnsupported].
func (p *Producer) Recall(ctx context.Context, handle string) error {
	request, queue, err := protocol.RecallRequest(p.wireGroup, strings.TrimSpace(handle))
	if err != nil {
		return err
	}
	end, err := p.beginCall()
	if err != nil {
		return err
	}
	defer end()
	_, err = p.instance.CallMaster(ctx, queue, request)
	switch remark := remarkOf(err); {
	case err == nil:
		return nil
	case strings.Contains(remark, "recall failed, operation is forbidden"):
		// The broker's code would read as a refusal of credentials.
		return fmt.Errorf("%w: %s has recallMessageEnable off", rocketmq.ErrUnsupported, queue.Broker)
	case instance.HasCode(err, rocketmq.CodeIllegalOperation) && strings.Contains(remark, "timestamp invalid"):
		return fmt.Errorf("%w: %w", ErrTooLate, err)
	}
	return fmt.Errorf("rocketmq: recall: %w", err)
}
