package client

import (
	"encoding/binary"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// wholeSet lists entries as SetWatchSet does. The other controls take their fields from it.
func wholeSet(entries []*entry) *pb.SetWatchSet {
	set := &pb.SetWatchSet{}
	var addressFloors []uint64
	for _, e := range entries {
		switch item := e.item.(type) {
		case Script:
			set.Scripthashes, set.MinValues = append(set.Scripthashes, e.key.hash[:]), append(set.MinValues, item.MinAmount)
		case Address:
			set.Addresses, addressFloors = append(set.Addresses, item.Text), append(addressFloors, item.MinAmount)
		case Outpoint:
			set.Outpoints = append(set.Outpoints, &pb.Outpoint{Txid: item.Txid[:], Vout: item.Vout})
		case Transaction:
			set.Lifecycles = append(set.Lifecycles, &pb.WatchLifecycle{Txid: item.Txid[:], AutoCloseDepth: item.CloseAt})
		case DepthAlarm:
			set.DepthAlarms = append(set.DepthAlarms, &pb.WatchDepthAlarm{Txid: item.Txid[:], Depth: item.Depth})
		case Descriptor:
			set.Descriptors = append(set.Descriptors, &pb.AddDescriptor{Descriptor_: item.Text, Start: item.Start, GapLimit: item.Count})
		case walletWindow:
			add := &pb.AddDescriptor{Descriptor_: item.Text, GapLimit: item.Count, Extend: item.gap}
			if item.extendFrom != never {
				add.ExtendFrom = &item.extendFrom
			}
			set.Descriptors = append(set.Descriptors, add)
		case Prefix:
			lead := binary.BigEndian.AppendUint32(nil, item.Lead)
			set.Prefixes = append(set.Prefixes, &pb.ScriptPrefix{Prefix: lead[:(item.Bits+7)/8], Bits: uint32(item.Bits)})
		case ScanKey:
			set.SilentPayments = append(set.SilentPayments, &pb.SilentPaymentTarget{ScanSecret: item.Secret[:], SpendPubkey: item.SpendKey[:], Labels: item.Labels})
		}
	}
	set.MinValues = append(set.MinValues, addressFloors...)
	return set
}

// addControl adds entries of one kind and class, from a height unless that is nil.
func addControl(entries []*entry, from *uint32) *pb.SubscribeControl {
	set, c := wholeSet(entries), &pb.SubscribeControl{}
	switch item := entries[0].item.(type) {
	case Script, Address:
		c.Msg = &pb.SubscribeControl_AddScripts{AddScripts: &pb.AddScripts{Scripthashes: set.Scripthashes, Addresses: set.Addresses, MinValues: set.MinValues, FromHeight: from}}
	case Outpoint:
		c.Msg = &pb.SubscribeControl_AddOutpoints{AddOutpoints: &pb.AddOutpoints{Outpoints: set.Outpoints, FromHeight: from}}
	case Transaction:
		c.Msg = &pb.SubscribeControl_AddTransactions{AddTransactions: &pb.AddTransactions{Txids: hashesOf(entries), AutoCloseDepth: item.CloseAt, FromHeight: from}}
	case DepthAlarm:
		c.Msg = &pb.SubscribeControl_AddTransactions{AddTransactions: &pb.AddTransactions{Txids: hashesOf(entries), MinDepths: []uint32{item.Depth}}}
	case Descriptor, walletWindow:
		set.Descriptors[0].FromHeight = from
		c.Msg = &pb.SubscribeControl_AddDescriptor{AddDescriptor: set.Descriptors[0]}
	case Prefix:
		c.Msg = &pb.SubscribeControl_AddScriptPrefixes{AddScriptPrefixes: &pb.AddScriptPrefixes{Prefixes: set.Prefixes, FromHeight: from}}
	case ScanKey:
		c.Msg = &pb.SubscribeControl_AddSilentPayments{AddSilentPayments: &pb.AddSilentPayments{Targets: set.SilentPayments, FromHeight: from}}
	}
	return c
}

// removeControl removes entries of one kind and class.
func removeControl(entries []*entry) *pb.SubscribeControl {
	c := &pb.SubscribeControl{}
	switch item := entries[0].item.(type) {
	case Script, Address:
		c.Msg = &pb.SubscribeControl_RemoveScripts{RemoveScripts: &pb.RemoveScripts{Scripthashes: hashesOf(entries)}}
	case Outpoint:
		c.Msg = &pb.SubscribeControl_RemoveOutpoints{RemoveOutpoints: &pb.RemoveOutpoints{Outpoints: wholeSet(entries).Outpoints}}
	case Transaction:
		c.Msg = &pb.SubscribeControl_RemoveTransactions{RemoveTransactions: &pb.RemoveTransactions{Txids: hashesOf(entries)}}
	case DepthAlarm:
		c.Msg = &pb.SubscribeControl_RemoveTransactions{RemoveTransactions: &pb.RemoveTransactions{Txids: hashesOf(entries), MinDepths: []uint32{item.Depth}}}
	case Descriptor, walletWindow:
		c.Msg = &pb.SubscribeControl_RemoveDescriptor{RemoveDescriptor: &pb.RemoveDescriptor{Descriptor_: wholeSet(entries).Descriptors[0].Descriptor_}}
	case Prefix:
		c.Msg = &pb.SubscribeControl_RemoveScriptPrefixes{RemoveScriptPrefixes: &pb.RemoveScriptPrefixes{Prefixes: wholeSet(entries).Prefixes}}
	case ScanKey:
		ids := each(entries, func(e *entry) []byte { id := e.item.(ScanKey).ID(); return id[:] })
		c.Msg = &pb.SubscribeControl_RemoveSilentPayments{RemoveSilentPayments: &pb.RemoveSilentPayments{ScanPubkeys: ids}}
	}
	return c
}

func hashesOf(entries []*entry) [][]byte {
	return each(entries, func(e *entry) []byte { return e.key.hash[:] })
}

func rescanControl(from, to uint32) *pb.SubscribeControl {
	return &pb.SubscribeControl{Msg: &pb.SubscribeControl_RescanBlocks{RescanBlocks: &pb.RescanBlocks{FromHeight: from, ToHeight: to}}}
}
