package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"os"
	"strings"
	"time"
)

const (
	minSecretLength = 32
	// secretName is in every certificate that is derived from a secret.
	secretName = "node.agent-runtime.invalid"
)

// LoadTLS reads PEM files for [Config].TLS: this node's certificate and key, and
// the certificates of the authorities that sign the nodes'.
func LoadTLS(certFile, keyFile, caFile string) (*tls.Config, error) {
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, invalid("reading the certificate %q and the key %q: %w", certFile, keyFile, err)
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, invalid("reading the authority's certificate: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, invalid("%q holds no certificate; want the authority's, in PEM form", caFile)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: roots}, nil
}

// mutualTLS returns the settings of both ends of a connection.
func (c Config) mutualTLS() (config *tls.Config, err error) {
	secret := strings.TrimSpace(c.Secret)
	switch {
	case (secret == "") == (c.TLS == nil):
		return nil, invalid("nodes must authenticate each other: set either a shared secret or TLS certificates, and not both")
	case c.TLS == nil:
		if config, err = deriveTLS(secret); err != nil {
			return nil, err
		}
	case c.TLS.RootCAs == nil || c.TLS.InsecureSkipVerify || c.TLS.GetConfigForClient != nil:
		return nil, invalid("TLS must name the nodes' authority in RootCAs, and leave InsecureSkipVerify and GetConfigForClient unset")
	case len(c.TLS.Certificates) == 0 && (c.TLS.GetCertificate == nil || c.TLS.GetClientCertificate == nil):
		return nil, invalid("TLS must have this node's certificate in Certificates, or both GetCertificate and GetClientCertificate")
	default:
		config = c.TLS.Clone()
	}
	config.MinVersion, config.NextProtos = tls.VersionTLS13, []string{"h2"}
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, config.RootCAs
	return config, nil
}

// deriveTLS gives every holder of the secret the same authority, and a
// certificate from it. The secret itself never crosses the network.
func deriveTLS(secret string) (*tls.Config, error) {
	if len(secret) < minSecretLength {
		return nil, invalid("the secret has %d characters; want at least %d random ones, as from `openssl rand -hex 32`", len(secret), minSecretLength)
	}
	seed, err := hkdf.Key(sha256.New, []byte(secret), nil, "agent-runtime cluster authority", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	authorityKey := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "agent-runtime cluster"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	authority, err := issue(template, template, authorityKey, authorityKey)
	if err != nil {
		return nil, err
	}
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	leaf, err := issue(&x509.Certificate{DNSNames: []string{secretName}}, authority, key, authorityKey)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(authority)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{leaf.Raw}, PrivateKey: key}},
		RootCAs:      roots, ServerName: secretName,
	}, nil
}

// issue signs a certificate that never expires, so that no node's clock matters.
func issue(template, parent *x509.Certificate, key, parentKey ed25519.PrivateKey) (*x509.Certificate, error) {
	template.NotBefore, template.NotAfter = time.Unix(0, 0), time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// checkTrust fails if the node at address and this one refuse each other's
// certificates. A node that does not answer may be dead, and proves nothing.
func checkTrust(ctx context.Context, config *tls.Config, address string) error {
	conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address)
	if err == nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		_, err = conn.Read(make([]byte, 1)) // in TLS 1.3 the server's verdict follows the handshake
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if alert, ok := errors.AsType[*net.OpError](err); untrusted || ok && alert.Op == "remote error" {
		return invalid("this node and the one at %s do not trust each other; want the same secret, or certificates from one authority: %w", address, err)
	}
	return nil
}
