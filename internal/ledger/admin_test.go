package ledger_test

import (
	"slices"
	"testing"

	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/testkit/bustest"
)

func revokedSubjects(t *testing.T, s *ledger.Store) {
	for _, r := range [][2]string{{"b", "x"}, {"a", "z\x00"}, {"a", "Z"}, {"b", "x"}, {"a", "x"}} {
		bustest.Check(t, s.Revoke(t.Context(), r[0], r[1]))
	}
	bustest.Check(t, s.Restore(t.Context(), "a", "x"))
	var got []string
	for page := (ledger.Page{Limit: 1}); len(got) == 0 || page.Token != ""; {
		list, err := s.ListRevoked(t.Context(), page)
		bustest.Check(t, err)
		got, page.Token = append(got, list.Rows[0].Tenant+" "+list.Rows[0].Subject), list.Next
	}
	if want := []string{"a Z", "a z\x00", "b x"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
