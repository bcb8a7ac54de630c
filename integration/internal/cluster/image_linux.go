package cluster

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

// imageUser is the chart's runAsUser and runAsGroup.
const imageUser = 65532

// Image is the container image, unpacked.
type Image struct {
	Root   string
	Tags   []string
	Config struct {
		User            string
		Entrypoint, Env []string
	}
}

// BuildImage runs release/image with Release's version, and unpacks the layers.
func BuildImage(t testing.TB) *Image {
	t.Helper()
	Need(t, "ko")
	Release(t) // or both would compile every package
	saved, image := t.TempDir(), &Image{Root: t.TempDir()}
	must := func(program string, args ...string) {
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.Env = saved, append(os.Environ(), releaseFlags, "RELEASE_VERSION="+ReleaseVersion, "KO_DOCKER_REPO=")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", program, err, out)
		}
	}
	read := func(name string, into any) {
		text, err := os.ReadFile(filepath.Join(saved, name))
		check(t, err)
		check(t, json.Unmarshal(text, into))
	}
	must(filepath.Join(checkout(), "release", "image"), "--platform", "linux/"+runtime.GOARCH, "--tarball", filepath.Join(saved, "image.tar"))
	must("tar", "-xf", "image.tar")
	var manifests [1]struct {
		Config           string
		RepoTags, Layers []string
	}
	read("manifest.json", &manifests)
	read(manifests[0].Config, image)
	image.Tags = manifests[0].RepoTags
	for _, layer := range manifests[0].Layers {
		must("tar", "-xpzf", layer, "--numeric-owner", "-C", image.Root)
	}
	check(t, os.Chmod(image.Root, 0o755))
	// Only root could remove ko's read-only folders as they are.
	t.Cleanup(func() { must("chmod", "-R", "u+w", image.Root) })
	return image
}

// Start runs a command as imageUser, with only the image's files and environment.
func (i *Image) Start(t testing.TB, command ...string) *Process {
	t.Helper()
	return startProgram(t, command[0], nil, command[1:], func(cmd *exec.Cmd) {
		cmd.Dir, cmd.Env = "/", i.Config.Env
		confined := cmd.SysProcAttr
		confined.Chroot, confined.Credential = i.Root, &syscall.Credential{Uid: imageUser, Gid: imageUser}
		if os.Getuid() != 0 { // Every file is then the user's own, so the layers' owners go untested.
			confined.Cloneflags, confined.Credential.NoSetGroups = syscall.CLONE_NEWUSER, true
			confined.UidMappings = []syscall.SysProcIDMap{{ContainerID: imageUser, HostID: os.Getuid(), Size: 1}}
			confined.GidMappings = []syscall.SysProcIDMap{{ContainerID: imageUser, HostID: os.Getgid(), Size: 1}}
		}
	})
}
