package manual

import (
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	declaredOption = regexp.MustCompile(`(?m)^func (With\w+)`)
	listedOption   = regexp.MustCompile("(?m)^\\| `(\\w+\\.With\\w+)")
)

func TestEveryOptionIsListed(t *testing.T) {
	var declared, listed []string
	for _, source := range glob(t, "*/*.go") {
		for _, match := range declaredOption.FindAllStringSubmatch(read(t, source), -1) {
			declared = append(declared, filepath.Base(filepath.Dir(source))+"."+match[1])
		}
	}
	for _, match := range listedOption.FindAllStringSubmatch(read(t, filepath.Join(root, "docs/options.md")), -1) {
		listed = append(listed, match[1])
	}
	assert.NotEmpty(t, declared)
	for _, name := range declared {
		assert.True(t, slices.Contains(listed, name), "docs/options.md lacks %s", name)
	}
	for _, name := range listed {
		assert.True(t, slices.Contains(declared, name), "docs/options.md lists %s, which does not exist", name)
	}
}
