package node

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/database"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/disk"
)

const chainRemedy = "stop satcast, and restore the data folder from a backup, or move chain and redo.log out of it to sync again"

// isDamage tells the database's errors that will not pass from those that may, such as too many
// open files.
func isDamage(err error) bool {
	dbErr, ok := errors.AsType[database.Error](err)
	return ok && (dbErr.ErrorCode == database.ErrCorruption || dbErr.ErrorCode == database.ErrDbDoesNotExist ||
		errors.Is(dbErr.Err, io.EOF) || errors.Is(dbErr.Err, fs.ErrNotExist) || errors.Is(dbErr.Err, syscall.EIO))
}

// explain adds the folder and the remedy to an error that is damage to the database.
func (n *Node) explain(err error) error {
	if !isDamage(err) {
		return err
	}
	return &disk.Damage{Path: filepath.Join(n.cfg.Dir, "chain"), Cause: err, Remedy: chainRemedy}
}

// damaged tells the operator of a block that cannot be read from a path, and returns the error for
// its reader. The node goes on, since new blocks do not need old ones.
func (n *Node) damaged(block chainhash.Hash, path string, cause error) error {
	n.damageLog.Do(func() {
		n.cfg.Log.Error("a stored block is damaged; "+chainRemedy, "file", path, "block", block.String(), "error", cause)
	})
	return fmt.Errorf("block %s: %w", block, disk.ErrDamaged)
}

// damagedRecord is damaged for a block of the active chain that lacks one of its records. ffldb
// gives a record that it cannot read as one that is not there.
func (n *Node) damagedRecord(block chain.BlockRef, cause error) error {
	return n.damaged(block.Hash, filepath.Join(n.store.path, "metadata"), cause)
}

// blockFile returns the file that holds a block. ffldb has no call for that, so this reads its index.
func (s *store) blockFile(tx database.Tx, block chainhash.Hash) string {
	place := tx.Metadata().Bucket([]byte("ffldb-blockidx")).Get(block[:])
	if len(place) < 4 {
		return s.path
	}
	return filepath.Join(s.path, fmt.Sprintf("%09d.fdb", binary.LittleEndian.Uint32(place)))
}
