package kube

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// mount makes a folder for each volume, and returns them by their paths in the container.
func (p *Pod) mount(t testing.TB, s *Site) map[string]string {
	t.Helper()
	volumes := map[string]string{}
	for _, claim := range p.workload.Spec.VolumeClaimTemplates {
		volumes[claim.Metadata.Name] = t.TempDir()
		if p.Spec.SecurityContext.FSGroup == 0 {
			t.Fatalf("%s: without fsGroup, only root can write to a new volume", p.Name)
		}
	}
	for _, v := range p.Spec.Volumes {
		switch {
		case v.EmptyDir != nil:
			volumes[v.Name] = t.TempDir()
		case v.Secret != nil:
			volumes[v.Name] = p.project(t, v, s.Objects)
		case v.DownwardAPI != nil:
			volumes[v.Name] = t.TempDir()
			for _, item := range v.DownwardAPI.Items {
				check(t, os.WriteFile(filepath.Join(volumes[v.Name], item.Path), []byte(s.localURLs(t, p.field(t, item.FieldRef))), 0o600))
			}
		}
	}
	folders := map[string]string{}
	for _, m := range p.Container().VolumeMounts {
		if volumes[m.Name] == "" || m.SubPath != "" {
			t.Fatalf("%s: %s is not the whole of a volume", p.Name, m.MountPath)
		}
		folders[m.MountPath] = volumes[m.Name]
	}
	return folders
}

// project writes a Secret's keys in the kubelet's layout, where each file is a link through ..data.
func (p *Pod) project(t testing.TB, v Volume, objects Objects) string {
	t.Helper()
	mode := fs.FileMode(v.Secret.DefaultMode)
	// In a cluster the files are root's, and fsGroup makes them readable by that group.
	if p.Spec.SecurityContext.FSGroup != 0 {
		mode |= 0o440
	} else if mode&0o004 == 0 {
		t.Fatalf("%s: only root can read the volume %s", p.Name, v.Name)
	}
	dir := t.TempDir()
	check(t, os.Mkdir(filepath.Join(dir, "..version"), 0o755))
	check(t, os.Symlink("..version", filepath.Join(dir, "..data")))
	for _, item := range v.Secret.Items {
		file := filepath.Join("..data", item.Path)
		check(t, os.WriteFile(filepath.Join(dir, file), []byte(objects.Secret(t, v.Secret.SecretName, item.Key)), mode))
		check(t, os.Chmod(filepath.Join(dir, file), mode)) // in spite of the umask
		check(t, os.Symlink(file, filepath.Join(dir, item.Path)))
	}
	return dir
}
