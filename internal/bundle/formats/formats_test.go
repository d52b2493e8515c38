package formats

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestWhereEachTransportPutsPython(t *testing.T) {
	for format, want := range map[Format]string{
		UV: "./environment/bin/python", PEX: "./env.pex", PyFiles: "", Image: "/opt/sparkpack/environment/bin/python", "unknown": "",
	} {
		if got := format.Transport().Python("env.pex"); got != want {
			t.Errorf("%s: %q", format, got)
		}
	}
}

// A new format must need no branch outside this package.
func TestNoOtherPackageTestsForAFormatsName(t *testing.T) {
	isName := func(expr ast.Expr) bool {
		selected, ok := expr.(*ast.SelectorExpr)
		if !ok {
			return false
		}
		pkg, ok := selected.X.(*ast.Ident)
		return ok && pkg.Name == "formats" && slices.Contains([]string{"UV", "Conda", "Venv", "PEX", "PyFiles", "Image"}, selected.Sel.Name)
	}
	files, read := token.NewFileSet(), 0
	err := filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			var tested []ast.Expr
			switch node := node.(type) {
			case *ast.BinaryExpr:
				tested = []ast.Expr{node.X, node.Y}
			case *ast.CaseClause:
				tested = node.List
			}
			if slices.ContainsFunc(tested, isName) {
				t.Errorf("%s tests for a format by name", files.Position(node.Pos()))
			}
		}
		read++
		return nil
	})
	if err != nil || read < 100 {
		t.Errorf("%d files were read: %v", read, err)
	}
}
