package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	"github.com/pelletier/go-toml/v2"
)

const maxConfigBytes = 1 << 20

// configPath is the value of --config.
type configPath string

// BeforeResolve has kong look in the file for the options that were not given otherwise.
func (c *commonOptions) BeforeResolve(ctx *kong.Context) error {
	flags := ctx.Flags()
	flag := flags[slices.IndexFunc(flags, isConfigFlag)]
	path := string(ctx.FlagValue(flag).(configPath))
	if path == "" {
		return nil
	}
	file, err := readConfig(path, ctx.Model)
	if err != nil {
		return fmt.Errorf("--config %s: %w", path, err)
	}
	ctx.AddResolver(kong.ResolverFunc(file.resolve))
	return nil
}

func isConfigFlag(f *kong.Flag) bool { return f.Name == "config" }

// configFile holds a file's values by the names of their flags. They are as TOML typed them.
type configFile map[string]any

func readConfig(path string, app *kong.Application) (configFile, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the file
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxConfigBytes+1))
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if len(data) > maxConfigBytes {
		return nil, errors.New("the file is over the limit of 1 MiB")
	}
	return parseConfig(data, app)
}

// parseConfig accepts the options of every role, so that one file can serve a whole cluster.
func parseConfig(data []byte, app *kong.Application) (configFile, error) {
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("the file is not UTF-8 text")
	}
	var values map[string]any
	err := toml.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &values)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return nil, fmt.Errorf("line %d: %w", line, err)
	} else if err != nil {
		return nil, err
	}

	names := map[string]string{}
	for _, command := range app.Children {
		if !slices.ContainsFunc(command.Flags, isConfigFlag) {
			continue // a client's option, such as tls, must not seem to apply to a server
		}
		for _, flag := range command.Flags {
			for _, name := range append([]string{flag.Name}, flag.Aliases...) {
				names[name] = flag.Name
			}
		}
	}
	delete(names, "config")
	file := configFile{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		name, known := names[strings.ReplaceAll(key, "_", "-")]
		if !known {
			return nil, fmt.Errorf("%q is not an option", key)
		}
		if _, repeated := file[name]; repeated {
			return nil, fmt.Errorf("%s is given twice, under two names", name)
		}
		file[name] = values[key]
	}
	return file, nil
}

// resolve hands kong a value as it would be typed after the flag, so that both read alike.
func (f configFile) resolve(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
	for _, name := range flag.Envs {
		if _, set := os.LookupEnv(name); set {
			return nil, nil
		}
	}
	switch value := f[flag.Name].(type) {
	case nil:
		return nil, nil
	case string, int64, bool:
		return fmt.Sprint(value), nil
	case []any:
		if flag.IsSlice() {
			return value, nil
		}
	}
	return nil, errors.New("the value in the file of --config has the wrong type")
}
