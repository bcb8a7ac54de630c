package eventjson

import eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"

// cursor reads a cursor in the form that events carry it. An absent one is nil.
func (v value) cursor() *eventsv1.Cursor {
	if v.raw == nil {
		return nil
	}
	o := v.object()
	hash := o.optional("block_hash")
	c := &eventsv1.Cursor{
		Height:     o.required("height").uint32(),
		TxIndex:    o.optional("tx_index").uint32(),
		MempoolSeq: o.optional("mempool_seq").eitherUint64(),
		InstanceId: o.optional("instance_id").quotedUint64(),
		BlockHash:  hash.displayHex(),
	}
	// Without its hash the cursor could hide a reorg, so a bad one is not skipped.
	if hash.string() != "" && len(c.BlockHash) != hashSize {
		hash.fail("must be 64 hex digits")
	}
	o.refuseUnknown("height, tx_index, mempool_seq, instance_id and block_hash")
	return c
}

// height is nil if it is absent, since 0 asks for every block.
func (v value) height() *uint32 {
	if v.raw == nil {
		return nil
	}
	return new(v.uint32())
}

func (o object) descriptor() *eventsv1.AddDescriptor {
	defer o.refuseSlips(startSlip, windowSlip, extendSlip, heightSlip)
	m := &eventsv1.AddDescriptor{
		Descriptor_: o.required("descriptor").string(),
		Start:       o.optional("start").uint32(),
		FromHeight:  o.optional("from_height").height(),
		Extend:      o.optional("extend").uint32(),
		ExtendFrom:  o.optional("extend_from").height(),
	}
	if m.Extend == 0 {
		m.GapLimit = o.required("gap_limit").uint32()
	} else {
		defer o.refuseSlips(gapLimitSlip)
		m.GapLimit = o.optional("gap_limit").uint32()
	}
	return m
}

func (v value) outpoint() *eventsv1.Outpoint {
	o := v.object()
	return &eventsv1.Outpoint{Txid: o.required("txid").displayHex(), Vout: o.required("vout").uint32()}
}

func (v value) prefix() *eventsv1.ScriptPrefix {
	o := v.object()
	return &eventsv1.ScriptPrefix{Prefix: o.required("prefix").hex(), Bits: o.required("bits").uint32()}
}

func (v value) lifecycle() *eventsv1.WatchLifecycle {
	o := v.object()
	defer o.refuseSlips(autoCloseSlip, alarmSlip, pastSlip)
	return &eventsv1.WatchLifecycle{Txid: o.required("txid").displayHex(), AutoCloseDepth: o.optional("auto_close_depth").uint32()}
}

func (v value) depthAlarm() *eventsv1.WatchDepthAlarm {
	o := v.object()
	return &eventsv1.WatchDepthAlarm{Txid: o.required("txid").displayHex(), Depth: o.required("depth").uint32()}
}

func (v value) silentPaymentTarget() *eventsv1.SilentPaymentTarget {
	o := v.object()
	defer o.refuseSlips(labelsSlip, pastSlip.with(isFigure, "from_height goes beside targets"))
	return &eventsv1.SilentPaymentTarget{
		ScanSecret:  o.required("scan_secret").hex(),
		SpendPubkey: o.required("spend_pubkey").hex(),
		Labels:      list(o.optional("labels"), value.uint32),
	}
}
