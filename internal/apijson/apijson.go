// Package apijson writes the request API's messages as its replies and its webhooks show them.
package apijson

import (
	"bytes"
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// Marshal gives one line, with room for its end. The library's own spacing is random, by design.
func Marshal(m proto.Message) ([]byte, error) {
	loose, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(m)
	if err != nil {
		return nil, err
	}
	line := bytes.NewBuffer(make([]byte, 0, len(loose)+1))
	err = json.Compact(line, loose)
	return line.Bytes(), err
}
