package shared_test

import (
	"errors"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/cairn/cairn/"
	sdk    = "github.com/aws/aws-sdk-go-v2"
)

// layers lists the packages from the top down, by their short names. A package
// may import its own layer and those below. A name covers the folders under it
// that have no entry of their own.
var layers = [][]string{
	{"cmd", "functions", "events", "examples"},
	{"localstack"},
	{"client", "provider"},
	{"stack", "applier"},
	{"control/router"},
	{"control/engine", "control/trigger", "control/inspect", "control/check"},
	{"control/rollout", "control/outside"},
	{"control/work"},
	{"control/store"},
	{"core"},
	{"lang/validate", "lang/policy"},
	{"lang/keep"},
	{"lang/graph", "lang/schedule"},
	{"lang/manifest", "lang/parameter"},
	{"driver/atproto", "driver/kube", "driver/remote"},
	{"driver/kube/desire"},
	{"driver"},
	{"lang/document", "lang/expr", "sys/message"},
	{"sys/table", "sys/queue"},
	{"sys", "lang/spell", "lists"},
	{"api"},
}

func short(importPath string) string {
	for _, prefix := range []string{module, "shared/", "internal/"} {
		importPath = strings.TrimPrefix(importPath, prefix)
	}
	return importPath
}

// layerOf returns -1 for a package that has none.
func layerOf(name string) int {
	for ; name != "."; name = path.Dir(name) {
		if i := slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, name) }); i >= 0 {
			return i
		}
	}
	return -1
}

func forTests(name string) bool { return strings.HasSuffix(name, "test") || within(name, "testkit") }

func standard(importPath string) bool {
	first, _, _ := strings.Cut(importPath, "/")
	return !strings.Contains(first, ".")
}

func within(importPath string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(importPath+"/", root+"/") })
}

// packages returns each package that can reach a binary, by its
// short name. It reads the files itself, so that go test caches no stale verdict.
func packages(t *testing.T) map[string]*build.Package {
	t.Helper()
	all := map[string]*build.Package{}
	require.NoError(t, fs.WalkDir(os.DirFS(".."), ".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || dir == "." {
			return err
		}
		if strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata" {
			return fs.SkipDir
		}
		pkg, err := build.ImportDir(filepath.Join("..", dir), 0)
		if errors.As(err, new(*build.NoGoError)) {
			return nil
		}
		if name := short(dir); len(pkg.Imports) > 0 && !forTests(name) {
			all[name] = pkg
		}
		return err
	}))
	return all
}

// namesUsed returns what a package's code selects from the import called qualifier.
func namesUsed(t *testing.T, pkg *build.Package, qualifier string) (names []string) {
	t.Helper()
	for _, name := range pkg.GoFiles {
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(pkg.Dir, name), nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				if from, ok := selector.X.(*ast.Ident); ok && from.Name == qualifier {
					names = append(names, selector.Sel.Name)
				}
			}
		}
	}
	return names
}

func TestImportsOnlyPointDown(t *testing.T) {
	all := packages(t)
	require.Contains(t, all["control/engine"].Imports, module+"shared/internal/core/run")
	for name, pkg := range all {
		assert.NotEqual(t, -1, layerOf(name), "%s is in no layer: add it to the list", name)
		for _, target := range pkg.Imports {
			if within(target, "testing", "github.com/stretchr/testify") || strings.HasPrefix(target, module) && forTests(short(target)) {
				t.Errorf("%s imports %s, which is for tests", name, target)
			} else if strings.HasPrefix(target, module) {
				assert.GreaterOrEqual(t, layerOf(short(target)), layerOf(name), "%s imports %s, which is above it", name, short(target))
			}
		}
	}
}

func TestTheAPINeedsOnlyTheStandardLibrary(t *testing.T) {
	imported := packages(t)["api"].Imports
	require.NotEmpty(t, imported)
	assert.Empty(t, slices.DeleteFunc(imported, standard))
}

func TestOnlyTableAndQueueSpeakDynamoDBAndSQS(t *testing.T) {
	speakers := map[string]string{sdk + "/service/dynamodb": "sys/table", sdk + "/service/sqs": "sys/queue"}
	for name, pkg := range packages(t) {
		for service, speaker := range speakers {
			uses := slices.ContainsFunc(pkg.Imports, func(target string) bool { return within(target, service) })
			// An example is a user's program, the benchmark prices raw requests and times some to
			// compare with, and loopback sets only the options of clients.
			if !uses || name == speaker || within(name, "examples", "cmd/cairn/internal/bench", "cmd/cairn/internal/meter", "localstack/loopback") {
				continue
			}
			assert.True(t, within(name, "stack", "applier", "client", "provider"), "%s imports %s: go through %s", name, service, speaker)
			assert.Subset(t, []string{"NewFromConfig"}, namesUsed(t, pkg, path.Base(service)), "%s may only make a client to hand to %s", name, speaker)
		}
	}
}

func TestDecisionsImportNoIO(t *testing.T) {
	pure := []string{"api", "core/run", "core/descriptor", "driver", "lang/policy", "lang/graph", "lang/manifest", "lang/parameter", "lang/document", "lang/expr", "lang/spell",
		"sys/cache", "sys/format", "lists", "sys/redact", "lang/document/source"}
	effects := []string{"os", "net", "syscall", "log", "io/fs", "database", "math/rand", "crypto/rand", "github.com/aws", "k8s.io"}
	all := packages(t)
	for _, name := range pure {
		require.NotEmpty(t, all[name], name)
		for _, target := range all[name].Imports {
			if strings.HasPrefix(target, module) {
				assert.Contains(t, pure, short(target), "%s imports a package that may do I/O", name)
			}
			assert.False(t, within(target, effects...), "%s imports %s", name, target)
		}
		assert.NotContains(t, namesUsed(t, all[name], "time"), "Now", "%s reads the clock", name)
	}
}

func TestNoFunctionLinksAnEmulatorAClusterOrATestHelper(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-tags", "lambda.norpc", "../functions/...").Output()
	require.NoError(t, err)
	linked := strings.Fields(string(out))
	require.Contains(t, linked, module+"shared/internal/control/engine")
	for _, target := range linked {
		barred := within(target, "github.com/sivchari/kumo", "k8s.io", "sigs.k8s.io", "testing", "github.com/stretchr/testify",
			module+"localstack", module+"shared/applier", module+"shared/stack/platform")
		assert.False(t, barred || strings.HasPrefix(target, module) && forTests(short(target)), "a function links %s", target)
	}
}

func TestOnlyTheAWSFunctionLinksCloudControl(t *testing.T) {
	for _, function := range []string{"commands", "callbacks", "worker", "sweeper", "aws"} {
		out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../functions/"+function).Output()
		require.NoError(t, err)
		linked := strings.Fields(string(out))
		assert.Equal(t, function == "aws", slices.Contains(linked, sdk+"/service/cloudcontrol"), function)
		assert.Equal(t, function != "aws", slices.Contains(linked, module+"shared/internal/control/engine"), function)
	}
}

func TestOnlyAFewFilesNameADriver(t *testing.T) {
	allowed := []string{
		"control/router/router.go", "lang/validate/provider.go",
		// These read manifests, which are Kubernetes by definition.
		"lang/graph/kubernetes.go", "lang/graph/manifests.go", "lang/validate/manifests.go", "lang/manifest/secrets.go",
	}
	driverName := regexp.MustCompile(`api\.(Driver[A-Z]|Type(Kubernetes|ATProto))\w*`)
	for name, pkg := range packages(t) {
		for _, file := range pkg.GoFiles {
			if !within(name, "core", "lang", "control") || slices.Contains(allowed, path.Join(name, file)) {
				continue
			}
			source, err := os.ReadFile(filepath.Join(pkg.Dir, file))
			require.NoError(t, err)
			assert.Empty(t, driverName.FindAllString(string(source), -1), "%s/%s: ask driver.Traits", name, file)
		}
	}
}
