package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/alecthomas/kong"

	"github.com/satcast/satcast/internal/spelling"
	"github.com/satcast/satcast/internal/tomlfile"
)

const maxConfigBytes = 1 << 20

// configOption gives a command --config.
type configOption struct {
	Config string `placeholder:"FILE" help:"TOML file of options, by their flags' names."`
}

// BeforeResolve has kong look in the file for the options that were not given otherwise.
func (*configOption) BeforeResolve(ctx *kong.Context) error {
	flags := ctx.Flags()
	flag := flags[slices.IndexFunc(flags, isConfigFlag)]
	path := ctx.FlagValue(flag).(string)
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

// configFile holds a file's values by the names of their flags. Each is text, or a list.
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
	var values map[string]any
	doc, err := tomlfile.Decode(data, &values)
	if err != nil {
		return nil, err
	}
	var flags []*kong.Flag
	for _, command := range app.Children {
		// A client's option, such as tls, must not seem to apply to a server.
		if slices.ContainsFunc(command.Flags, isConfigFlag) {
			flags = append(flags, command.Flags...)
		}
	}
	flags = slices.DeleteFunc(flags, isConfigFlag)

	file, literals := configFile{}, doc.Literals()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		name := strings.TrimLeft(strings.ReplaceAll(key, "_", "-"), "-")
		flag := flagNamed(flags, name)
		if _, section := values[key].(map[string]any); section {
			return nil, fmt.Errorf("%s is not an option: the file has no sections, and the key network names the chain", spelling.Quote(key))
		} else if flag == nil {
			return nil, fmt.Errorf("%s is not an option%s", spelling.Quote(key), advise(flags, name, ""))
		}
		if _, repeated := file[flag.Name]; repeated {
			return nil, fmt.Errorf("%s is given twice, under two names", flag.Name)
		}
		if name == "no-"+flag.Name {
			return nil, fmt.Errorf("%s is only a flag; write %s = false", name, flag.Name)
		}
		if file[flag.Name], err = asTyped(flag, values[key], literals[key]); err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
	}
	return file, nil
}

// asTyped keeps TOML from changing text that looks like something else, as a password may.
func asTyped(flag *kong.Flag, value any, literal tomlfile.Literal) (any, error) {
	switch value := value.(type) {
	case []any:
		return value, nil
	case string:
		if isPathOrSecret(flag) && strings.Contains(literal.Text, `\`) && strings.ContainsFunc(value, unicode.IsControl) {
			return nil, errors.New("a backslash in double quotes starts an escape; put the value in single quotes")
		}
		return value, nil
	}
	target := flag.Target.Type()
	if target.Kind() == reflect.Pointer || target.Kind() == reflect.Slice {
		target = target.Elem()
	}
	switch n, whole := value.(int64); {
	case target.Kind() == reflect.String && literal.Cut:
		return nil, errors.New("the value needs quotes, since # starts a comment; or put a space before the comment")
	case target.Kind() != reflect.String && whole:
		return fmt.Sprint(n), nil
	}
	return literal.Text, nil
}

func isPathOrSecret(flag *kong.Flag) bool {
	return flag.Tag.Type == "path" || flag.PlaceHolder == "SECRET"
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
	case string:
		return value, nil
	case []any:
		if flag.IsSlice() {
			return value, nil
		}
	}
	return nil, errors.New("the value in the file of --config has the wrong type")
}
