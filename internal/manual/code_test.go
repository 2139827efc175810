package manual

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// harmless matches what a fragment may do: leave a name unused, and declare one
// that other fragments take from the prelude.
var harmless = regexp.MustCompile(`and not used|prelude\.go.* redeclared|other declaration of`)

// compiler type-checks blocks against packages that are built once for all of them.
type compiler struct {
	files    *token.FileSet
	prelude  *ast.File
	header   string // the prelude's package clause and imports
	importer types.Importer
}

func newCompiler(t *testing.T) *compiler {
	t.Helper()
	c := &compiler{files: token.NewFileSet()}
	source := read(t, "testdata/prelude.go")
	var err error
	c.prelude, err = parser.ParseFile(c.files, "testdata/prelude.go", source, 0)
	require.NoError(t, err)
	c.header = source[:c.files.Position(c.prelude.Decls[0].End()).Offset]

	// Of the modules, only otelrocketmq can see every package that the pages use.
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}")
	list.Dir, list.Stderr = filepath.Join(root, "otelrocketmq"), t.Output()
	for _, spec := range c.prelude.Imports {
		path, err := strconv.Unquote(spec.Path.Value)
		require.NoError(t, err)
		list.Args = append(list.Args, path)
	}
	output, err := list.Output()
	require.NoError(t, err)
	exports := map[string]string{}
	for line := range strings.Lines(string(output)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	c.importer = importer.ForCompiler(c.files, "gc", func(path string) (io.ReadCloser, error) {
		if exports[path] == "" {
			return nil, fmt.Errorf("add %s to testdata/prelude.go", path)
		}
		return os.Open(exports[path])
	})
	return c
}

// faults returns what is wrong with a block that starts at the given line of a page.
func (c *compiler) faults(page string, line int, block string) (faults []string) {
	isProgram := strings.HasPrefix(block, "package ")
	source := fmt.Sprintf("\n//line %s:%d\n%s", page, line, block)
	forms, files := []string{source}, []*ast.File(nil)
	if !isProgram {
		forms = []string{c.header + source, c.header + "\nfunc _() error {" + source + "\nreturn nil\n}"}
		files = []*ast.File{c.prelude}
	}
	for _, form := range forms {
		file, err := parser.ParseFile(c.files, "", form, 0)
		if err != nil {
			faults = append(faults, err.Error())
			continue
		}
		faults = nil
		config := types.Config{Importer: c.importer, Error: func(err error) {
			if isProgram || !harmless.MatchString(err.Error()) {
				faults = append(faults, err.Error())
			}
		}}
		_, _ = config.Check("block", c.files, append([]*ast.File{file}, files...), nil) // Error sees them all
		break
	}
	return faults
}

func TestGoBlocksCompile(t *testing.T) {
	c := newCompiler(t)
	blocks := 0
	for _, page := range pages(t) {
		text := read(t, page)
		for _, at := range fence.FindAllStringSubmatchIndex(text, -1) {
			if language, block := text[at[2]:at[3]], text[at[4]:at[5]]; language == "go" {
				blocks++
				for _, fault := range c.faults(page, 1+strings.Count(text[:at[4]], "\n"), block) {
					t.Error(fault)
				}
			}
		}
	}
	assert.NotZero(t, blocks)

	for _, wrong := range []string{
		"consumer.NoSuchOption()",
		"_, err = consumer.NewPush(c)",
		"func f() { producer.New(ctx) }",
		"if err != nil {",
		"package main\nfunc main() { unused := 1 }",
		"package main\nfunc main() { c.Close() }",
	} {
		assert.NotEmpty(t, c.faults("wrong.md", 1, wrong), wrong)
	}
}
