package main

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	publisher "github.com/satcast/satcast/core-publisher"
	"github.com/satcast/satcast/internal/atomicfile"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/ledger"
)

type backupCommand struct {
	File string `arg:"" help:"The tar file to write, or - for standard output."`

	Options  configOption  `embed:""`
	Network  chain.Network `default:"regtest" enum:"mainnet,testnet4,testnet3,signet,regtest" placeholder:"NAME" help:"One of ${enum} (default: ${default})."`
	DataDir  string        `name:"datadir" type:"path" placeholder:"DIR" help:"The publisher's data folder (default: satcast in the user's data folder)."`
	Database string        `hidden:"" help:"Read only to say that the backup lacks it."`
}

// Run gathers the files in a folder first, since a tar header needs its file's size.
func (c *backupCommand) Run(ctx context.Context) error {
	if err := defaultDataDir(&c.DataDir); err != nil {
		return err
	}
	dir := filepath.Join(c.DataDir, string(c.Network))
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("%w: give the publisher's --datadir and --network, or its --config", err)
	}
	near, write := filepath.Dir(c.File), atomicfile.WriteShared
	if c.File == "-" {
		// A container may have no other place to write.
		near, write = dir, func(_ string, fill func(io.Writer) error) error { return fill(os.Stdout) }
	}
	stage, err := os.MkdirTemp(near, "backup-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)

	holds, err := c.gather(ctx, dir, filepath.Join(stage, string(c.Network)))
	if err != nil {
		return err
	}
	err = write(c.File, func(w io.Writer) error {
		archive := tar.NewWriter(w)
		return cmp.Or(archive.AddFS(os.DirFS(stage)), archive.Close())
	})
	if err == nil {
		fmt.Fprintf(os.Stderr, "backed up %s in %s\n", holds, dir)
	}
	if err == nil && c.Database != "" {
		fmt.Fprintln(os.Stderr, "the ledgers of --database are not in this backup: use pg_dump")
	}
	return err
}

// gather copies the journal last, so that it has every block that the ledgers' copy names.
func (c *backupCommand) gather(ctx context.Context, dir, to string) (holds string, _ error) {
	if err := os.Mkdir(to, 0o700); err != nil {
		return "", err
	}
	holds, ledgers := "the journal", filepath.Join(dir, ledger.FileName)
	if _, err := os.Stat(ledgers); !errors.Is(err, fs.ErrNotExist) {
		if err := ledger.BackupSQLite(ctx, ledgers, filepath.Join(to, ledger.FileName)); err != nil {
			return "", fmt.Errorf("%s: %w", ledgers, err)
		}
		holds += " and the ledgers"
	}
	return holds, publisher.Backup(ctx, dir, to)
}
