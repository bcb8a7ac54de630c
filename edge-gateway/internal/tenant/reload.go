package tenant

import (
	"maps"
	"time"

	"github.com/satcast/satcast/internal/reload"
	"github.com/satcast/satcast/internal/token"
)

// newPoller waits for a steady file. Half of one that is being written can be valid, and loading it
// would end the other half's streams for good.
func (r *Registry) newPoller() *reload.Poller {
	return &reload.Poller{
		Paths:  []string{r.path},
		Steady: true,
		Read: func() []reload.File {
			data, err := token.ReadFile(r.path)
			return []reload.File{{Data: data, Err: err}}
		},
		Apply: func(files []reload.File) { r.reload(files[0]) },
	}
}

// Reload reads the token file now. A bad file is logged, and the old table stays.
func (r *Registry) Reload() {
	if r.path != "" {
		r.poller.Reload()
	}
}

// FileValid is false from a failed reload until one succeeds. The tokens in force are then not the file's.
func (r *Registry) FileValid() bool { return !r.fileBad.Load() }

func (r *Registry) reload(file reload.File) {
	err := r.load(file)
	r.fileBad.Store(err != nil)
	if err != nil {
		r.metrics.fileValid.Set(0)
		r.log.Error("the token file was not reloaded; the old tokens stay in force", "file", r.path, "cause", err)
		return
	}
	r.metrics.fileValid.Set(1)
	r.review(maps.Keys(r.sessions), time.Now())
}

func (r *Registry) load(file reload.File) error {
	if file.Err != nil {
		return file.Err
	}
	table, err := token.Parse(file.Data)
	if err != nil {
		return err
	}
	for _, warning := range table.Warnings {
		r.log.Warn("part of the token file is ignored", "file", r.path, "cause", warning)
	}
	r.table.Store(table)
	r.log.Info("loaded the token file", "file", r.path, "tokens", table.Len())
	return nil
}
