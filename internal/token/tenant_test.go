package token

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"testing"
)

func TestTenantsAndStoredQuotas(t *testing.T) {
	der, err := x509.MarshalPKIXPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		t.Fatal(err)
	}
	const may = `capabilities = ["ledger:read", "ledger:write", "webhook:write"]`
	table := parse(t, file(
		entry("backend", may, `tenant = "shop"`, `stored_quota = 7`),
		fmt.Sprintf("[[token]]\nid = 'fleet'\n%s\nsubject_stored_quota = 3\npublic_key = '''%s'''\n", may, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})),
	))
	if e := table.byID["backend"]; e.Tenant != "shop" || *e.StoredQuota != 7 || !e.Can(WriteWebhook) {
		t.Errorf("got %+v", e)
	}
	if e := table.byID["fleet"]; e.Tenant != "fleet" || *e.SubjectStoredQuota != 3 || !e.Can(WriteLedger) || e.Can(WriteWebhook) || len(table.Warnings) != 1 {
		t.Errorf("got %+v and the warnings %q", e, table.Warnings)
	}
	for line, cause := range map[string]string{
		`tenant = ""`:              "tenant: must be text",
		`tenant = 5`:               "tenant: must be text",
		`stored_quota = -1`:        "stored_quota: must be a whole number",
		`stored_qouta = 1`:         "write stored_quota",
		`subject_stored_quota = 1`: "needs a public_key",
	} {
		_, err := Parse([]byte(file(entry("a", line))))
		wantError(t, err, cause)
	}
}
