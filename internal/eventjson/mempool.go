package eventjson

import eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"

// AppendMempool appends a mempool event's body alone, with its kind but no category or envelope.
func AppendMempool(dst []byte, ev *eventsv1.MempoolEvent) []byte {
	return writer(dst).open().mempool(ev).close()
}
