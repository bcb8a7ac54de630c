package token

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/satcast/satcast/internal/spelling"
	"github.com/satcast/satcast/internal/tomlfile"
)

const (
	fileVersion = 1
	hashPrefix  = "sha256:"

	maxTenantLength = 256

	// lastSecond ends the year 9999. A larger expiry is most likely in milliseconds.
	lastSecond = 253402300799
)

// Parse validates the contents of a token file. An error names the line or the entry, and the cause.
func Parse(data []byte) (*Table, error) {
	// Decoding into a struct would report a wrong type in Go's terms, and without the entry's id.
	var doc map[string]any
	if _, err := tomlfile.Decode(data, &doc); err != nil {
		return nil, err
	}
	if doc["version"] != int64(fileVersion) {
		return nil, fmt.Errorf("the file must have the line `version = %d`, without quotes, above the first [[token]]", fileVersion)
	}
	entries, ok := doc["token"].([]any)
	if !ok && doc["token"] != nil {
		return nil, errors.New("each entry must start with [[token]], in double brackets")
	}

	t := &Table{byID: map[string]*Entry{}, byHash: map[sha256Sum]*Entry{}}
	for _, key := range slices.Sorted(maps.Keys(doc)) {
		if key == "version" || key == "token" {
			continue
		}
		if err := checkUnknown(key, doc[key]); err != nil {
			return nil, err
		}
		t.Warnings = append(t.Warnings, "unknown key "+spelling.Quote(key))
	}
	for i, value := range entries {
		fields, _ := value.(map[string]any)
		name := fmt.Sprintf("token %d", i+1)
		if id, ok := fields["id"].(string); ok {
			name += fmt.Sprintf(" (id %q)", id)
		}
		entry, unknownKeys, err := parseEntry(fields)
		if err == nil {
			err = t.add(entry)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		for _, never := range []Capability{WriteWebhook, Admin} {
			if entry.Signs() && entry.Can(never) {
				entry.Capabilities = slices.DeleteFunc(entry.Capabilities, func(c Capability) bool { return c == never })
				t.Warnings = append(t.Warnings, fmt.Sprintf("%s: a signed token never has %s", name, never))
			}
		}
		for _, key := range unknownKeys {
			t.Warnings = append(t.Warnings, name+": unknown key "+spelling.Quote(key))
		}
	}
	return t, nil
}

func (t *Table) add(e *Entry) error {
	if t.byID[e.ID] != nil {
		return errors.New("an earlier entry has the same id")
	}
	t.byID[e.ID], t.Entries = e, append(t.Entries, e)
	if e.Signs() {
		return nil
	}
	if err := t.addHash(e.hash, e); err != nil || e.secondHash == nil {
		return err
	}
	return t.addHash(*e.secondHash, e)
}

func (t *Table) addHash(hash sha256Sum, e *Entry) error {
	if other := t.byHash[hash]; other == e {
		return errors.New("hash and second_hash are the same")
	} else if other != nil {
		return fmt.Errorf("the entry %q has the same hash", other.ID)
	}
	t.byHash[hash] = e
	return nil
}

func parseEntry(fields map[string]any) (e *Entry, unknownKeys []string, err error) {
	e = &Entry{}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		switch value := fields[key]; key {
		case "id":
			e.ID, _ = value.(string)
		case "hash":
			e.hash, err = parseHash(value)
		case "second_hash":
			e.secondHash = new(sha256Sum)
			*e.secondHash, err = parseHash(value)
		case "revoked_subjects":
			e.revoked, err = parseSubjects(value)
		case "public_key":
			e.keys, err = parseKeys(value)
		case "capabilities":
			e.Capabilities, err = parseCapabilities(value)
		case "watch_quota":
			e.Limits.WatchQuota, err = parseQuota(value)
		case "rate_limit":
			e.Limits.Rate, err = parseRate(value)
		case "subject_watch_quota":
			e.SubjectLimits.WatchQuota, err = parseQuota(value)
		case "subject_rate_limit":
			e.SubjectLimits.Rate, err = parseRate(value)
		case "tenant":
			e.Tenant, err = parseTenant(value)
		case "stored_quota":
			e.StoredQuota, err = parseQuota(value)
		case "subject_stored_quota":
			e.SubjectStoredQuota, err = parseQuota(value)
		case "expires":
			e.Expires, err = parseExpiry(value)
		default:
			if err := checkUnknown(key, value); err != nil {
				return nil, nil, err
			}
			unknownKeys = append(unknownKeys, key)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", key, err)
		}
	}

	hashed, signed := fields["hash"] != nil, len(e.keys) > 0
	switch {
	case e.ID == "":
		return nil, nil, errors.New("id: required, as text in quotes")
	case !hashed && e.secondHash != nil:
		return nil, nil, errors.New("second_hash needs a hash; a second signing key goes in public_key, below the first")
	case hashed == signed:
		return nil, nil, errors.New("needs exactly one of hash and public_key")
	case hashed && e.SubjectLimits != Limits{}:
		return nil, nil, errors.New("subject_watch_quota and subject_rate_limit need a public_key")
	case hashed && e.SubjectStoredQuota != nil:
		return nil, nil, errors.New("subject_stored_quota needs a public_key")
	case hashed && e.revoked != nil:
		return nil, nil, errors.New("revoked_subjects needs a public_key")
	}
	e.Tenant = cmp.Or(e.Tenant, e.ID)
	return e, unknownKeys, nil
}

func parseTenant(value any) (string, error) {
	name, _ := value.(string)
	if name == "" || len(name) > maxTenantLength || strings.ContainsRune(name, 0) {
		return "", fmt.Errorf("must be text in quotes, of 1 to %d bytes", maxTenantLength)
	}
	return name, nil
}

func parseSubjects(value any) (map[string]bool, error) {
	list, ok := value.([]any)
	if !ok {
		return nil, errors.New(`must be a list, such as ["alice"]`)
	}
	subjects := make(map[string]bool, len(list))
	for i, item := range list {
		subject, _ := item.(string)
		if subject == "" || len(subject) > MaxSubjectLength {
			return nil, fmt.Errorf("subject %d must be text in quotes, of 1 to %d bytes", i+1, MaxSubjectLength)
		}
		subjects[subject] = true
	}
	return subjects, nil
}

// parseHash never quotes the value: a common slip is to paste the token itself.
func parseHash(value any) (sha256Sum, error) {
	text, _ := value.(string)
	digits, ok := strings.CutPrefix(strings.TrimSpace(text), hashPrefix)
	sum, err := hex.DecodeString(digits)
	if !ok || err != nil || len(sum) != len(sha256Sum{}) {
		return sha256Sum{}, fmt.Errorf("must be %q and 64 hex digits, the SHA-256 of the token", hashPrefix)
	}
	return sha256Sum(sum), nil
}

func parseCapabilities(value any) ([]Capability, error) {
	list, ok := value.([]any)
	if !ok {
		return nil, fmt.Errorf("must be a list, such as [%q]", Subscribe)
	}
	capabilities := make([]Capability, len(list))
	for i, item := range list {
		capabilities[i] = Capability(fmt.Sprint(item))
		if !slices.Contains(known(), capabilities[i]) {
			return nil, fmt.Errorf("%s is not one of %q", spelling.Quote(string(capabilities[i])), known())
		}
	}
	return capabilities, nil
}

func parseQuota(value any) (*uint64, error) {
	n, ok := value.(int64)
	if !ok || n < 0 {
		return nil, errors.New("must be a whole number from 0 up, without quotes")
	}
	return new(uint64(n)), nil
}

func parseRate(value any) (uint32, error) {
	text := fmt.Sprint(value)
	digits, ok := strings.CutSuffix(strings.TrimSpace(text), "/s")
	n, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 32)
	if !ok || err != nil || n == 0 {
		return 0, errors.New(`not a rate from "1/s" to "4294967295/s"`)
	}
	return uint32(n), nil
}

func parseExpiry(value any) (time.Time, error) {
	var at time.Time
	switch v := value.(type) {
	case time.Time:
		at = v
	case toml.LocalDateTime:
		at = v.AsTime(time.UTC)
	case toml.LocalDate:
		at = v.AsTime(time.UTC)
	case int64:
		if v > lastSecond {
			return time.Time{}, fmt.Errorf("%d is after the year 9999; give seconds, not milliseconds", v)
		}
		at = time.Unix(max(v, 0), 0)
	default:
		return time.Time{}, errors.New("must be a date such as 2030-01-31, a date and time, or Unix seconds, without quotes")
	}
	// The year 1 is Go's zero time, which would mean "never".
	return time.Unix(max(at.Unix(), 0), 0).UTC(), nil
}
