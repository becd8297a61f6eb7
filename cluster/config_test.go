package cluster

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/runtime"
	"github.com/agentruntime/agent-runtime/stores/postgres"
)

// writeCertificates returns a folder with an authority's certificate, and one from it for 127.0.0.1.
func writeCertificates(t *testing.T) string {
	dir := t.TempDir()
	_, authorityKey, _ := ed25519.GenerateKey(nil)
	_, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "test"}, IsCA: true, BasicConstraintsValid: true}
	authority, err := issue(template, template, authorityKey, authorityKey)
	require.NoError(t, err)
	leaf, err := issue(&x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}, authority, key, authorityKey)
	require.NoError(t, err)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	for name, block := range map[string]*pem.Block{
		"ca.pem": {Type: "CERTIFICATE", Bytes: authority.Raw}, "node.pem": {Type: "CERTIFICATE", Bytes: leaf.Raw}, "node.key": {Type: "PRIVATE KEY", Bytes: keyBytes},
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600))
	}
	return dir
}

func TestBadConfigSaysWhatWouldBeRight(t *testing.T) {
	const listen = "127.0.0.1:7400"
	secret, roots := strings.Repeat("s", 32), x509.NewCertPool()
	for want, config := range map[string]Config{
		"want a host and port, such as":      {Listen: "7400", Secret: secret},
		"set the address to advertise":       {Listen: ":7400", Secret: secret},
		`advertise is "0.0.0.0"`:             {Listen: ":7400", Advertise: "0.0.0.0", Secret: secret},
		`advertise is "http://node-1:7400"`:  {Listen: ":7400", Advertise: "http://node-1:7400", Secret: secret},
		`advertise is "node-1"`:              {Listen: ":0", Advertise: "node-1", Secret: secret},
		"either a shared secret or TLS":      {Listen: listen},
		"and not both":                       {Listen: listen, Secret: secret, TLS: &tls.Config{}},
		"has 7 characters; want at least 32": {Listen: listen, Secret: "hunter2"},
		"authority in RootCAs":               {Listen: listen, TLS: &tls.Config{}},
		"leave InsecureSkipVerify":           {Listen: listen, TLS: &tls.Config{RootCAs: roots, InsecureSkipVerify: true}},
		"certificate in Certificates":        {Listen: listen, TLS: &tls.Config{RootCAs: roots}},
	} {
		_, err := New(new(postgres.Store), config)
		require.ErrorIs(t, err, runtime.ErrInvalid, want)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	_, err := New(nil, Config{Listen: listen, Secret: secret})
	assert.ErrorContains(t, err, "want a PostgreSQL store")
}

func TestAdvertisedHostTakesTheListeningPort(t *testing.T) {
	for advertise, want := range map[string]string{"node-1": "node-1:7400", "node-1:80": "node-1:80", "::1": "[::1]:7400", "[::1]": "[::1]:7400"} {
		got, err := Config{Listen: "[::]:7400", Advertise: advertise}.addresses()
		require.NoError(t, err)
		assert.Equal(t, addresses{host: "[::]", port: 7400, advertise: want}, got)
	}
}

func TestSecretFromAFileWithALineEndIsTheSameSecret(t *testing.T) {
	secret := strings.Repeat("s", 32)
	clean, err := Config{Secret: secret}.mutualTLS()
	require.NoError(t, err)
	saved, err := Config{Secret: secret + "\r\n"}.mutualTLS()
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(saved.Certificates[0].Certificate[0])
	require.NoError(t, err)
	_, err = leaf.Verify(x509.VerifyOptions{Roots: clean.RootCAs})
	assert.NoError(t, err)
}

func TestLoadTLSNamesTheFileAtFault(t *testing.T) {
	dir := writeCertificates(t)
	certificate, key := filepath.Join(dir, "node.pem"), filepath.Join(dir, "node.key")
	_, err := LoadTLS(certificate, key, key)
	require.ErrorContains(t, err, `node.key" holds no certificate`)
	_, err = LoadTLS(certificate, filepath.Join(dir, "absent"), key)
	require.ErrorIs(t, err, os.ErrNotExist)
}
