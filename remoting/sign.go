package remoting

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"time"
)

// Credentials identify a client to a cluster that has ACL switched on. With
// ACL 2.0 the key and the secret are a user's name and password.
type Credentials struct {
	AccessKey string
	SecretKey string
	// SecurityToken goes with temporary credentials.
	SecurityToken string
	// Expires is when temporary credentials lapse, if that is known. It is not sent.
	Expires time.Time
}

// Format prints the access key alone, whatever the verb, to keep secrets out of logs.
func (c Credentials) Format(f fmt.State, _ rune) {
	_, _ = io.WriteString(f, "Credentials("+c.AccessKey+")")
}

// MarshalText hides the secrets from structured loggers in the same way.
func (c Credentials) MarshalText() ([]byte, error) { return fmt.Append(nil, c), nil }

// Sign adds the credentials and a signature to a request. No field or body
// byte may change afterwards.
func (c Credentials) Sign(request *Command) {
	request.Fields.Add("AccessKey", c.AccessKey)
	request.Fields.Add("SecurityToken", c.SecurityToken)
	request.Fields.Add("Signature", Signature(request, c.SecretKey))
}

// Signature returns the signature that a server expects on request.
func Signature(request *Command, secretKey string) string {
	type field struct{ key, value []byte }
	fields := make([]field, 0, 24)
	for key, value := range request.Fields.All() {
		if string(key) != "Signature" {
			fields = append(fields, field{key, value})
		}
	}
	slices.SortFunc(fields, func(a, b field) int { return bytes.Compare(a.key, b.key) })
	mac := hmac.New(sha1.New, []byte(secretKey))
	for _, f := range fields {
		mac.Write(f.value)
	}
	mac.Write(request.Body)
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
