package token

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/satcast/satcast/internal/spelling"
)

var (
	entryKeys = []string{
		"id", "hash", "public_key", "capabilities", "watch_quota", "rate_limit", "subject_watch_quota", "subject_rate_limit", "expires",
		"tenant", "stored_quota", "subject_stored_quota", "second_hash", "revoked_subjects",
	}

	// noteKey matches, folded, the keys under which people describe a token.
	noteKey = regexp.MustCompile(
		`^((comment|note|desc|description|owner|name|label|tag|contact|email|team|department|purpose|ticket|meta|metadata)s?|(created|issued|added|updated|rotated)(at|on|by)?|(customer|tenant|user|account|client|org)id)$`)
)

// checkUnknown refuses a key that neither we nor satd know, unless it names a note. satd
// ignores them all, so files have notes; but to ignore a limit or a revocation is to lift it.
func checkUnknown(key string, value any) error {
	folded := spelling.Fold(key)
	if noteKey.MatchString(folded) {
		table, _ := value.(map[string]any)
		if i := slices.IndexFunc(entryKeys, func(k string) bool { return k != "id" && table[k] != nil }); i >= 0 {
			return fmt.Errorf("%s is inside the table %s, where it limits nothing; move it above", entryKeys[i], spelling.Quote(key))
		}
		return nil
	}
	switch near := spelling.Nearest(key, append([]string{"token"}, entryKeys...)...); {
	case near == key && key != "token":
		return fmt.Errorf("%s belongs in an entry, below a [[token]]", key)
	case near != "" && near != key:
		return fmt.Errorf("unknown key %s; write %s", spelling.Quote(key), near)
	}
	return fmt.Errorf("unknown key %s would limit nothing; an entry's keys are %q, and a note can be a # comment", spelling.Quote(key), entryKeys)
}
