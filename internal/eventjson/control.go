package eventjson

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// ControlError is a frame that cannot be understood. Its text never quotes the frame's values.
type ControlError struct {
	// RequestID is 0 unless the frame had a readable one.
	RequestID uint64
	// Type is empty unless the frame's type was a short word, known or not.
	Type string

	cause string
}

func (e *ControlError) Error() string {
	if e.Type == "" {
		return e.cause
	}
	return e.Type + ": " + e.cause
}

// typeWord is what is safe to repeat of a type: no key or token fits it.
var typeWord = regexp.MustCompile(`^[A-Za-z_-]{1,30}$`)

// ParseControl reads a WebSocket control message. Every error is a *ControlError.
//
// It checks the message's shape, and leaves its items to the caller. An item that is not hex
// becomes empty bytes, so that it is counted as skipped and parallel lists stay aligned.
func ParseControl(frame []byte) (*eventsv1.SubscribeControl, error) {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(frame, &struct{}{})); ok {
		return nil, &ControlError{cause: fmt.Sprintf("invalid JSON at byte %d", syntax.Offset)}
	}
	var problem string
	o := object{keys: readKeys(frame), problem: &problem}
	if o.keys == nil {
		return nil, &ControlError{cause: "a control message must be a JSON object"}
	}
	c := &eventsv1.SubscribeControl{RequestId: o.requestID()}
	kind := o.required("type")
	name := kind.string()
	if !o.readMessage(name, c) {
		kind.fail("names no control message")
	}
	o.checkUnknown(c)
	if problem != "" {
		return nil, &ControlError{RequestID: c.RequestId, Type: typeWord.FindString(name), cause: problem}
	}
	return c, nil
}

// requestID is 0 unless the frame has one that is a whole number. satd ignores the key, so its
// clients may have another use for it.
func (o object) requestID() uint64 {
	defer delete(o.keys, "request_id")
	id, err := strconv.ParseUint(string(o.keys["request_id"]), 10, 64)
	if err != nil {
		return 0
	}
	return id
}

// readMessage sets c.Msg, and reports whether it knows the type.
func (o object) readMessage(name string, c *eventsv1.SubscribeControl) bool {
	switch name {
	case "set_cursor":
		c.Msg = &eventsv1.SubscribeControl_SetCursor{SetCursor: &eventsv1.SetCursor{Cursor: o.optional("cursor").cursor()}}
	case "assure":
		c.Msg = &eventsv1.SubscribeControl_Assure{Assure: &eventsv1.Assure{
			Cursor: o.optional("cursor").cursor(), FindMined: o.optional("find_mined").bool(),
		}}
	case "authenticate":
		c.Msg = &eventsv1.SubscribeControl_Authenticate{Authenticate: &eventsv1.Authenticate{Token: o.required("token").string()}}
	case "set_categories":
		c.Msg = &eventsv1.SubscribeControl_SetCategories{SetCategories: &eventsv1.SetCategories{
			Categories: o.required("categories").uint32(),
		}}
	case "set_watch_options":
		c.Msg = &eventsv1.SubscribeControl_SetWatchOptions{SetWatchOptions: &eventsv1.SetWatchOptions{
			IncludeRawTx: o.optional("include_raw_tx").bool(),
		}}
	case "add_scripts":
		hashes, addresses := o.scripts()
		c.Msg = &eventsv1.SubscribeControl_AddScripts{AddScripts: &eventsv1.AddScripts{
			Scripthashes: hashes,
			Addresses:    addresses,
			MinValues:    list(o.optional("min_values"), value.uint64),
			FromHeight:   o.optional("from_height").height(),
		}}
	case "remove_scripts":
		hashes, addresses := o.scripts()
		c.Msg = &eventsv1.SubscribeControl_RemoveScripts{RemoveScripts: &eventsv1.RemoveScripts{
			Scripthashes: hashes,
			Addresses:    addresses,
		}}
	case "add_outpoints":
		c.Msg = &eventsv1.SubscribeControl_AddOutpoints{AddOutpoints: &eventsv1.AddOutpoints{
			Outpoints:  list(o.required("outpoints"), value.outpoint),
			FromHeight: o.optional("from_height").height(),
		}}
	case "remove_outpoints":
		c.Msg = &eventsv1.SubscribeControl_RemoveOutpoints{RemoveOutpoints: &eventsv1.RemoveOutpoints{
			Outpoints: list(o.required("outpoints"), value.outpoint),
		}}
	case "add_descriptor":
		c.Msg = &eventsv1.SubscribeControl_AddDescriptor{AddDescriptor: o.descriptor()}
	case "remove_descriptor":
		c.Msg = &eventsv1.SubscribeControl_RemoveDescriptor{RemoveDescriptor: &eventsv1.RemoveDescriptor{
			Descriptor_: o.required("descriptor").string(),
		}}
	case "add_transactions":
		c.Msg = &eventsv1.SubscribeControl_AddTransactions{AddTransactions: &eventsv1.AddTransactions{
			Txids:          list(o.required("txids"), value.displayHex),
			MinDepths:      list(o.optional("min_depths"), value.uint32),
			AutoCloseDepth: o.optional("auto_close_depth").uint32(),
			FromHeight:     o.optional("from_height").height(),
		}}
	case "remove_transactions":
		c.Msg = &eventsv1.SubscribeControl_RemoveTransactions{RemoveTransactions: &eventsv1.RemoveTransactions{
			Txids:     list(o.required("txids"), value.displayHex),
			MinDepths: list(o.optional("min_depths"), value.uint32),
		}}
	case "add_script_prefixes":
		c.Msg = &eventsv1.SubscribeControl_AddScriptPrefixes{AddScriptPrefixes: &eventsv1.AddScriptPrefixes{
			Prefixes:   list(o.required("prefixes"), value.prefix),
			FromHeight: o.optional("from_height").height(),
		}}
	case "remove_script_prefixes":
		c.Msg = &eventsv1.SubscribeControl_RemoveScriptPrefixes{RemoveScriptPrefixes: &eventsv1.RemoveScriptPrefixes{
			Prefixes: list(o.required("prefixes"), value.prefix),
		}}
	case "add_silent_payments":
		c.Msg = &eventsv1.SubscribeControl_AddSilentPayments{AddSilentPayments: &eventsv1.AddSilentPayments{
			Targets:    list(o.required("targets"), value.silentPaymentTarget),
			FromHeight: o.optional("from_height").height(),
		}}
	case "remove_silent_payments":
		c.Msg = &eventsv1.SubscribeControl_RemoveSilentPayments{RemoveSilentPayments: &eventsv1.RemoveSilentPayments{
			ScanPubkeys: list(o.required("scan_pubkeys"), value.hex),
		}}
	case "set_watch_set":
		c.Msg = &eventsv1.SubscribeControl_SetWatchSet{SetWatchSet: o.watchSet()}
	case "rescan_blocks":
		c.Msg = &eventsv1.SubscribeControl_RescanBlocks{RescanBlocks: &eventsv1.RescanBlocks{
			FromHeight: o.required("from_height").uint32(),
			ToHeight:   o.required("to_height").uint32(),
		}}
	default:
		return false
	}
	return true
}

// scripts needs one of its two keys, so that a misspelt one cannot pass for an empty add.
func (o object) scripts() (hashes [][]byte, addresses []string) {
	h, a := o.optional("scripthashes"), o.optional("addresses")
	if h.raw == nil && a.raw == nil {
		h.fail("or addresses must be given")
	}
	return list(h, value.hex), list(a, value.string)
}

func (o object) watchSet() *eventsv1.SetWatchSet {
	return &eventsv1.SetWatchSet{
		Categories:     o.optional("categories").uint32(),
		Scripthashes:   list(o.optional("scripthashes"), value.hex),
		Addresses:      list(o.optional("addresses"), value.string),
		MinValues:      list(o.optional("min_values"), value.uint64),
		Outpoints:      list(o.optional("outpoints"), value.outpoint),
		Descriptors:    list(o.optional("descriptors"), func(v value) *eventsv1.AddDescriptor { return v.object().descriptor() }),
		Prefixes:       list(o.optional("prefixes"), value.prefix),
		Lifecycles:     list(o.optional("lifecycles"), value.lifecycle),
		DepthAlarms:    list(o.optional("depth_alarms"), value.depthAlarm),
		SilentPayments: list(o.optional("silent_payments"), value.silentPaymentTarget),
	}
}
