package stream

import (
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/limit"
)

// The request API shares these with the streams.

// View returns the gateway's view of the chain.
func (e *Engine) View() *chainview.View { return e.view }

// Memory returns the budget for clients.
func (e *Engine) Memory() *limit.Budget { return e.caps.memory }

// Files returns the open files that clients may take.
func (e *Engine) Files() *limit.Places { return e.caps.files }

// Following says why the view cannot be trusted to be current, or returns nil.
func (e *Engine) Following() error { return e.logReached() }
