package protocol

// BrokerRuntime is the body of the answer to [ReqBrokerRuntime].
type BrokerRuntime struct {
	Table map[string]string `json:"table"`
}
