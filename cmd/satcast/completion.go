package main

import (
	"fmt"

	"github.com/posener/complete"
	"github.com/willabides/kongplete"
)

// Each script runs satcast with the line so far in COMP_LINE. The library's own would not fall back on file names.
const bashCompletion = "complete -o default -C satcast satcast\n"

var completionScripts = map[string]string{
	"bash": bashCompletion,
	"zsh":  "(( $+functions[compdef] )) || { autoload -U compinit && compinit }\nautoload -U bashcompinit && bashcompinit\n" + bashCompletion,
	"fish": "complete --command satcast --arguments '(COMP_LINE=(commandline --current-process --cut-at-cursor) satcast)'\n",
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"One of ${enum}."`
}

func (c *completionCommand) Run() error {
	_, err := fmt.Print(completionScripts[c.Shell])
	return err
}

// completeLine prints what may come next in COMP_LINE.
func completeLine() error {
	parser, err := newParser(&commandLine{})
	if err != nil {
		return err
	}
	root, err := kongplete.Command(parser)
	if err != nil {
		return err
	}
	for _, command := range parser.Model.Children {
		for _, alias := range command.Aliases {
			root.Sub[alias] = root.Sub[command.Name]
		}
	}
	complete.New(parser.Model.Name, root).Complete()
	return nil
}
