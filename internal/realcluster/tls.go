package realcluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

const (
	authorityFile = "ca.pem"
	certFile      = "cert.pem"
	keyFile       = "key.pem"
)

// issueCertificates writes a new authority, and one certificate from it that serves every server and client, to
// dir. It returns the configuration for a Go client.
func issueCertificates(dir string, mutual bool) (*tls.Config, error) {
	authority, err := issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "realcluster authority"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return nil, err
	}
	member, err := issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "realcluster member"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.ParseIP(loopback)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, authority)
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(member.PrivateKey)
	if err != nil {
		return nil, err
	}
	for name, block := range map[string]*pem.Block{
		authorityFile: {Type: "CERTIFICATE", Bytes: authority.Leaf.Raw},
		certFile:      {Type: "CERTIFICATE", Bytes: member.Leaf.Raw},
		keyFile:       {Type: "PRIVATE KEY", Bytes: key},
	} {
		if err := os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600); err != nil {
			return nil, err
		}
	}
	cfg := &tls.Config{RootCAs: x509.NewCertPool()}
	cfg.RootCAs.AddCert(authority.Leaf)
	if mutual {
		cfg.Certificates = []tls.Certificate{*member}
	}
	return cfg, nil
}

// issue makes a key and a certificate for it, which is self-signed if issuer is nil.
func issue(template *x509.Certificate, issuer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 1, 0)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// tlsFlags configure a JVM both as a server and as a client, since brokers and the proxy are both.
func (c *Cluster) tlsFlags() []string {
	if !c.cfg.TLS {
		return []string{"-Dtls.server.mode=disabled"} // or each server spends a second on making itself certificates
	}
	flags := []string{"-Dtls.enable=true", "-Dtls.server.mode=enforcing", "-Dtls.test.mode.enable=false", "-Dtls.client.authServer=true"}
	for _, side := range []string{"-Dtls.server.", "-Dtls.client."} {
		flags = append(flags,
			side+"keyPath="+filepath.Join(c.dir, keyFile),
			side+"certPath="+filepath.Join(c.dir, certFile),
			side+"trustCertPath="+filepath.Join(c.dir, authorityFile))
	}
	if c.cfg.MutualTLS {
		flags = append(flags, "-Dtls.server.authClient=true", "-Dtls.server.need.client.auth=require")
	}
	return flags
}
