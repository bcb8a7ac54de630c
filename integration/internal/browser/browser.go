// Package browser drives headless Chromium, or with SATCAST_BROWSER=firefox-esr, that Firefox.
package browser

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
)

// driver is what the two browsers do differently. Each method returns once it has taken effect.
type driver interface {
	visit(t testing.TB, url string)
	reload(t testing.TB)
	resize(t testing.TB, width, height int)
	// eval returns the string that an expression's promise gives.
	eval(t testing.TB, expression string) string
	enter(t testing.TB)
}

// Tab is the one tab of a browser that ends with the test. An exception that a page does not catch
// fails the test. Its methods must not be called concurrently.
type Tab struct {
	process *cluster.Process
	driver  driver
}

// Start opens a blank tab, and skips the test if the browser is not on the PATH.
func Start(t testing.TB) *Tab {
	t.Helper()
	if program := os.Getenv("SATCAST_BROWSER"); program != "" {
		return startFirefox(t, program)
	}
	return startChromium(t)
}

// Visit loads a page.
func (b *Tab) Visit(t testing.TB, url string) {
	t.Helper()
	b.driver.visit(t, url)
}

// Reload loads the page again.
func (b *Tab) Reload(t testing.TB) {
	t.Helper()
	b.driver.reload(t)
}

// Resize sets the size of the viewport, in CSS pixels.
func (b *Tab) Resize(t testing.TB, width, height int) {
	t.Helper()
	b.driver.resize(t, width, height)
	b.Await(t, "innerWidth", fmt.Sprint(width))
}

// Eval returns the value of a JavaScript expression, or of its promise, as text.
func (b *Tab) Eval(t testing.TB, expression string) string {
	t.Helper()
	return b.driver.eval(t, "(async () => String(await ("+expression+")))()")
}

// Await waits until all of an expression's value matches a regular expression.
func (b *Tab) Await(t testing.TB, expression, pattern string) {
	t.Helper()
	re, value := regexp.MustCompile(`^(?s:`+pattern+`)$`), ""
	defer func() {
		if !re.MatchString(value) {
			t.Logf("the last value was %q", value)
		}
	}()
	b.process.Await(t, expression+" to match "+pattern, func() bool {
		// The pause spares the processor, which the page needs for what is awaited.
		if value = b.Eval(t, expression); !re.MatchString(value) {
			b.Eval(t, "new Promise(resolve => setTimeout(resolve, 50))")
		}
		return re.MatchString(value)
	})
}

// AwaitText is Await for the text that an element shows, with each run of white space as one space.
func (b *Tab) AwaitText(t testing.TB, id, pattern string) {
	t.Helper()
	b.Await(t, fmt.Sprintf(`(e => e.checkVisibility() ? e.innerText : "")(document.getElementById(%q)).replace(/\s+/g, " ").trim()`, id), pattern)
}

// Click clicks an element.
func (b *Tab) Click(t testing.TB, id string) {
	t.Helper()
	b.Eval(t, fmt.Sprintf(`document.getElementById(%q).click()`, id))
}

// Paste replaces the text of a field, and leaves the focus there.
func (b *Tab) Paste(t testing.TB, id, text string) {
	t.Helper()
	b.Eval(t, fmt.Sprintf(`(field => { field.focus(); field.value = %q })(document.getElementById(%q))`, text, id))
}

// Enter presses that key.
func (b *Tab) Enter(t testing.TB) {
	t.Helper()
	b.driver.enter(t)
}
