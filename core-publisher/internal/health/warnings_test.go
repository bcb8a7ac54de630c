package health

import (
	"encoding/json"
	"testing"
)

func TestWarningsHaveSatdsKeys(t *testing.T) {
	m := &Monitor{}
	want := func(text string) {
		t.Helper()
		result, err := m.Methods()["getwarnings"].Call(t.Context(), nil)
		if got, _ := json.Marshal(result); err != nil || string(got) != `{"warnings":[`+text+`]}` {
			t.Errorf("got %s and %v, want %s", got, err, text)
		}
	}
	m.sightings.tell(newStatus(deepReorg, edge, "deep", nil), at(0))
	want(``)
	m.sightings.tell(newStatus(diskLow, raised, "low", figures{"free_bytes": 12}), at(0))
	m.sightings.again(at(15))
	m.sightings.again(at(30))
	want(`{"id":"alert.disk_low","severity":"error","message":"low","first_seen_unix_secs":1800000000,"last_seen_unix_secs":1800000030,` +
		`"count":3,"context":{"free_bytes":"12"},"kind":"disk_low","details":{"free_bytes":"12"}}`)

	m.sightings.tell(newStatus(peerFloor, raised, "few", nil), at(30))
	m.sightings.tell(newStatus(peerFloor, cleared, "", nil), at(45))
	m.sightings.tell(newStatus(diskLow, cleared, "", nil), at(45))
	m.sightings.tell(newStatus(peerFloor, raised, "few", nil), at(60))
	want(`{"id":"alert.peer_floor","severity":"warn","message":"few","first_seen_unix_secs":1800000060,"last_seen_unix_secs":1800000060,` +
		`"count":1,"context":{},"kind":"peer_floor","details":{}}`)
}
