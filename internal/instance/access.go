package instance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rocketmq/rocketmq"
	"github.com/rocketmq/rocketmq/remoting"
)

// credentialsInterval is how often credentials are asked for, unless they lapse sooner.
const credentialsInterval = time.Minute

func (i *Instance) fetchCredentials(ctx context.Context) (remoting.Credentials, time.Duration, error) {
	credentials, err := i.Credentials(ctx)
	if credentials.Expires.IsZero() {
		return credentials, credentialsInterval, err
	}
	return credentials, min(time.Until(credentials.Expires)/2, credentialsInterval), err
}

// awaitCredentials waits only while the provider has not yet given any.
func (i *Instance) awaitCredentials(ctx context.Context) error {
	if i.credentials == nil {
		return nil
	}
	if _, err := i.credentials.get(ctx); err != nil {
		return fmt.Errorf("rocketmq: getting credentials: %w", err)
	}
	return nil
}

// noteRefusal renews credentials that may have been withdrawn.
func (i *Instance) noteRefusal(answer *remoting.Command) {
	refusal := rocketmq.BrokerError{Code: answer.Status(), Remark: answer.Remark}
	if refusal.Is(rocketmq.ErrAccessDenied) {
		i.credentials.expire()
	}
}

// prepare adds the tenant and then the signature, which covers it. It never waits.
func (i *Instance) prepare(request *remoting.Command) error {
	if i.Tenant != "" {
		request.Fields.AddBool("nsd", true)
		request.Fields.Add("ns", i.Tenant)
	}
	if i.credentials == nil {
		return nil
	}
	credentials := i.credentials.value.Load()
	if credentials == nil {
		i.credentials.expire()
		return errors.New("rocketmq: there are no credentials yet")
	}
	credentials.Sign(request)
	return nil
}
