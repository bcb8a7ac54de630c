package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/satcast/satcast/internal/reload"
)

// files is the outcome of reading a listener's files.
type files struct{ cert, key, clientCA reload.File }

func readFiles(cfg Config) []reload.File {
	return []reload.File{readFile("TLS certificate", cfg.CertFile), readFile("TLS key", cfg.KeyFile), readFile("client CA", cfg.ClientCAFile)}
}

// filesOf names what readFiles returned.
func filesOf(read []reload.File) files { return files{read[0], read[1], read[2]} }

func readFile(what, path string) reload.File {
	if path == "" {
		return reload.File{}
	}
	data, err := readText(path)
	if err != nil {
		err = fmt.Errorf("%s: %w", what, err)
	}
	return reload.File{Data: data, Err: err}
}

func readText(path string) ([]byte, error) {
	// A pipe could be read only once, and would then block every reload.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	// A byte order mark would hide the first PEM block.
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

func (f files) certificate(cfg Config) (*tls.Certificate, error) {
	if err := errors.Join(f.cert.Err, f.key.Err); err != nil {
		return nil, err
	}
	chain, err := parseCertificates(f.cert.Data)
	if err != nil {
		return nil, fmt.Errorf("TLS certificate %s: %w", cfg.CertFile, err)
	}
	certificate, err := tls.X509KeyPair(f.cert.Data, f.key.Data)
	if err != nil {
		if bytes.Contains(f.key.Data, []byte("ENCRYPTED")) {
			err = errors.New("it has a passphrase; remove that with `openssl pkey`")
		}
		return nil, fmt.Errorf("TLS key %s for the certificate %s: %w", cfg.KeyFile, cfg.CertFile, err)
	}
	certificate.Leaf = chain[0]
	return &certificate, nil
}

// ClientConfig returns a client's configuration that trusts the authorities in a PEM file, or the
// system's if path is empty. The file is read once.
func ClientConfig(path string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if path == "" {
		return config, nil
	}
	data, err := readText(path)
	if err != nil {
		return nil, err
	}
	if config.RootCAs, err = parseAuthorities(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

// parseAuthorities never returns a nil pool, which would stand for the system's authorities.
func parseAuthorities(data []byte) (*x509.CertPool, error) {
	authorities, err := parseCertificates(data)
	pool := x509.NewCertPool()
	for _, authority := range authorities {
		pool.AddCert(authority)
	}
	return pool, err
}

// parseCertificates refuses a damaged or cut-off certificate. The standard library passes over
// one, which would quietly drop an intermediate or lock out one CA's clients.
func parseCertificates(data []byte) ([]*x509.Certificate, error) {
	var certificates []*x509.Certificate
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d: %w", len(certificates)+1, err)
		}
		certificates = append(certificates, certificate)
	}
	switch begun := bytes.Count(data, []byte("-----BEGIN CERTIFICATE-----")); {
	case begun == 0:
		return nil, errors.New("holds no PEM certificate")
	case begun != len(certificates):
		return nil, errors.New("holds a PEM certificate that is damaged or cut off")
	}
	return certificates, nil
}
