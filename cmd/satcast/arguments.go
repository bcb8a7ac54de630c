package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/alecthomas/kong"

	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/spelling"
)

// respell gives each flag the two dashes that kong needs, since Core's have one. It also refuses
// the slips that kong would answer by quoting the argument, which may be a secret.
func respell(app *kong.Application, args []string) ([]string, error) {
	args, command := slices.Clone(args), app.Node
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		bare := strings.TrimLeftFunc(args[i], isDash)
		dashed := bare != args[i] && bare != ""
		name, _, hasValue := strings.Cut(bare, "=")
		flags := slices.Concat(command.AllFlags(false)...)
		flag := flagNamed(flags, name)
		switch child := commandNamed(command, args[i]); {
		case child != nil:
			command = child
		case args[i] == "-h", !dashed && len(command.Positional) > 0:
		case flag != nil && !dashed:
			return nil, fmt.Errorf("an option starts with two dashes: write --%s", flag.Name)
		case flag != nil:
			args[i] = "--" + bare
			if hasValue || flag.IsBool() || i+1 == len(args) {
				continue
			}
			if i++; strings.HasPrefix(args[i], "-") && args[i] != "-" {
				return nil, fmt.Errorf("--%s needs a value; if that starts with a dash, write --%[1]s=VALUE", flag.Name)
			}
		case descriptor.HoldsPrivateKey(args[i]):
			return nil, descriptor.ErrPrivateKey
		case dashed && command.Name == "doctor":
			return nil, errors.New("options go after the role to check, as in satcast doctor run --config FILE")
		case dashed && len(command.Children) > 0:
			return nil, errors.New("options go after the command, as in satcast run --network mainnet; see satcast --help")
		case dashed:
			return nil, fmt.Errorf("unknown flag %s%s", shownFlag(name, i), advise(flags, name, "--"))
		case len(command.Children) == 0 || !spelling.IsWord(args[i]):
			return nil, fmt.Errorf("argument %d is unexpected: write each option as --NAME=VALUE, in quotes if it has a space", i+1)
		default:
			return args, nil // kong suggests a command
		}
	}
	return args, nil
}

// isDash takes in the long dashes that web pages make of two hyphens.
func isDash(r rune) bool { return unicode.Is(unicode.Dash, r) }

func shownFlag(name string, index int) string {
	if spelling.IsWord(name) && !strings.Contains(name, ":") {
		return "--" + name
	}
	return fmt.Sprintf("in argument %d, which must be --NAME or --NAME=VALUE", index+1)
}

func commandNamed(parent *kong.Node, name string) *kong.Node {
	for _, child := range parent.Children {
		if child.Name == name || slices.Contains(child.Aliases, name) {
			return child
		}
	}
	return nil
}

func flagNames(flag *kong.Flag) []string {
	names := append([]string{flag.Name}, flag.Aliases...)
	if flag.Tag.Negatable != "" {
		names = append(names, "no-"+flag.Name)
	}
	return names
}

func flagNamed(flags []*kong.Flag, name string) *kong.Flag {
	for _, flag := range flags {
		if slices.Contains(flagNames(flag), name) {
			return flag
		}
	}
	return nil
}

// advise ends the message about an unknown option with the spelling to use, if there is one.
func advise(flags []*kong.Flag, name, dashes string) string {
	if ours, ok := coreOptions[name]; ok && flagNamed(flags, ours.name) != nil {
		if dashes == "" {
			return fmt.Sprintf("; write %s = '%s'", ours.name, ours.value)
		}
		return fmt.Sprintf("; write --%s=%s", ours.name, ours.value)
	}
	var names []string
	for _, flag := range flags {
		names = append(names, flagNames(flag)...)
	}
	if near := spelling.Nearest(name, names...); near != "" {
		return "; did you mean " + dashes + near + "?"
	}
	names = slices.DeleteFunc(names, func(known string) bool { return len(name) < 3 || !strings.HasPrefix(known, name) })
	if slices.Sort(names); len(names) > 0 {
		return "; did you mean " + dashes + strings.Join(slices.Compact(names), " or "+dashes) + "?"
	}
	return ""
}
