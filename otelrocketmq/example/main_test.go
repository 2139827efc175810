package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExampleScrapesItself(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(&out, ""))
	for _, series := range []string{
		`messaging_client_sent_messages_total{.*} 3`,
		`messaging_client_consumed_messages_total{.*} 3`,
		`rocketmq_consumer_acks_total{.*} 1`,
		`rocketmq_consumer_dead_letters_total{.*} 1`,
		`rocketmq_consumer_lag{.*} [12]`, // 2 until the dead letter is stored
		`rocketmq_consumer_buffered_bytes{.*} \d+`,
		`rocketmq_consumer_oldest_unacked_age_seconds{.*} .+`,
	} {
		assert.Regexp(t, "(?m)^"+series+"$", out.String())
	}
}
