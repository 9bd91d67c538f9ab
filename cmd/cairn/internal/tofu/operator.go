package tofu

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/cairn/cairn/internal/lists"
)

const (
	lockFile = ".terraform.lock.hcl"
	// settingsFile is an override file, so that it wins over a module's own backend and requirements.
	settingsFile = "zz_cairn_override.tf"
)

// operator is the configuration in --config, taken apart so that each resource
// gets only the plugins that it uses: starting one can take ten seconds.
type operator struct {
	*module
	backend string
	// stateDir holds the workspaces of a local backend.
	stateDir string
	// backendBlock and settings hold the text of the backend, and of what else
	// in the terraform block is passed on as it is.
	backendBlock []byte
	settings     []byte
	blocks       []operatorBlock
	// files go beside every module: variables, their values, locals and the lock file.
	files   map[string][]byte
	secrets secrets
}

// operatorBlock is one of the operator's provider blocks.
type operatorBlock struct {
	plugin, alias string
	// arguments holds the text of each argument, and of the nested blocks of each type.
	arguments map[string][]byte
}

// text writes the block under an alias, less the arguments that a module's own block has.
func (b operatorBlock) text(alias string, except map[string][]hcl.Traversal) []byte {
	text := fmt.Appendf(nil, "provider %q {\n", b.plugin)
	if alias != "" {
		text = fmt.Appendf(text, "alias = %q\n", alias)
	}
	for _, name := range slices.Sorted(maps.Keys(b.arguments)) {
		if _, overridden := except[name]; !overridden && name != "alias" {
			text = append(text, b.arguments[name]...)
		}
	}
	return append(text, "}\n"...)
}

func (o *operator) lists(plugin string) bool {
	_, listed := o.plugins[plugin]
	return listed
}

func readOperator(dir, dataDir string, env map[string]string) (*operator, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	o := &operator{module: newModule(dir), files: map[string][]byte{}}
	for _, entry := range entries {
		if err := o.read(entry.Name()); err != nil {
			return nil, err
		}
	}
	if o.backend == "" {
		o.useLocalBackend(filepath.Join(dataDir, "terraform.tfstate"), filepath.Join(dataDir, "terraform.tfstate.d"))
	}
	// The library passes on no TF_VAR_ variable.
	values := map[string]any{}
	for name, value := range env {
		o.secrets.addByName(map[string]any{name: value})
		variable, isVariable := strings.CutPrefix(name, "TF_VAR_")
		sensitive, declared := o.variables[variable]
		if isVariable && declared {
			values[variable] = value
		}
		if isVariable && sensitive {
			o.secrets.add(value)
		}
	}
	o.files["cairn_0.auto.tfvars.json"] = toJSON(values)
	return o, nil
}

func (o *operator) read(name string) error {
	values := strings.TrimSuffix(name, ".json")
	holdsValues := values == "terraform.tfvars" || strings.HasSuffix(values, ".auto.tfvars")
	if !holdsValues && name != lockFile && !configurationFile.MatchString(name) {
		return nil
	}
	source, err := os.ReadFile(filepath.Join(o.dir, name))
	switch {
	case err != nil:
		return err
	case name == lockFile:
		o.files[name] = source
	case holdsValues:
		// Such files are read in the order of their names, and terraform.tfvars before the rest.
		o.files["cairn_"+strings.Replace(name, "terraform.tfvars", "1.auto.tfvars", 1)] = source
		if file, problems := hclsyntax.ParseConfig(source, name, hcl.InitialPos); !problems.HasErrors() {
			o.noteSecrets(file.Body.(*hclsyntax.Body))
		}
	case strings.HasSuffix(name, ".json"):
		return fmt.Errorf("%s: write the runner's own configuration as a .tf file", name)
	default:
		return o.readConfiguration(name, source)
	}
	return nil
}

func (o *operator) readConfiguration(name string, source []byte) error {
	if err := o.readFile(name, source); err != nil {
		return err
	}
	file, _ := hclsyntax.ParseConfig(source, name, hcl.InitialPos) // it has just been parsed
	body := file.Body.(*hclsyntax.Body)
	o.noteSecrets(body)
	var err error
	for _, block := range body.Blocks {
		switch block.Type {
		case "terraform":
			err = errors.Join(err, o.readSettings(block.Body, source))
		case "provider":
			alias, _ := constantText(attribute(block.Body, "alias"))
			o.blocks = append(o.blocks, operatorBlock{plugin: block.Labels[0], alias: alias, arguments: textsIn(block.Body, source)})
		case "variable", "locals":
			o.files["cairn_values.tf"] = append(o.files["cairn_values.tf"], textOf(block, source)...)
		default:
			err = errors.Join(err, fmt.Errorf("%s: a %s block would be part of every resource: move it into a module", block.DefRange(), block.Type))
		}
	}
	return err
}

func (o *operator) readSettings(body *hclsyntax.Body, source []byte) error {
	if required := body.Attributes["required_version"]; required != nil {
		o.settings = append(o.settings, textOf(required, source)...)
	}
	for _, block := range body.Blocks {
		switch {
		case block.Type == "required_providers": // it has been read, as a module's is
		case block.Type == "encryption":
			o.settings = append(o.settings, textOf(block, source)...)
		case block.Type != "backend" || len(block.Labels) != 1:
			return fmt.Errorf("%s: the runner cannot use this %s block", block.DefRange(), block.Type)
		case o.backend != "":
			return fmt.Errorf("%s: there is a backend already", block.DefRange())
		case block.Labels[0] == "local":
			path, pathErr := o.localPath(block.Body, "path", "terraform.tfstate")
			dir, dirErr := o.localPath(block.Body, "workspace_dir", "terraform.tfstate.d")
			if err := errors.Join(pathErr, dirErr); err != nil {
				return err
			}
			o.useLocalBackend(path, dir)
		default:
			o.backend, o.backendBlock = block.Labels[0], textOf(block, source)
		}
	}
	return nil
}

// localPath takes a relative path from --config. OpenTofu would take it from a
// request's folder, and the state would be removed with that.
func (o *operator) localPath(backend hcl.Body, name, fallback string) (string, error) {
	expression := attribute(backend, name)
	path, ok := constantText(expression)
	if expression != nil && !ok {
		return "", fmt.Errorf("%s: the local backend's %s must be written out", expression.Range(), name)
	}
	if filepath.IsAbs(path) {
		return path, nil
	}
	return filepath.Join(o.dir, cmp.Or(path, fallback)), nil
}

func (o *operator) useLocalBackend(path, dir string) {
	o.backend, o.stateDir, o.backendBlock = "local", dir, localBackend(path, dir)
}

func localBackend(path, dir string) []byte {
	file := hclwrite.NewEmptyFile()
	body := file.Body().AppendNewBlock("backend", []string{"local"}).Body()
	body.SetAttributeValue("path", cty.StringVal(path))
	body.SetAttributeValue("workspace_dir", cty.StringVal(dir))
	return file.Bytes()
}

// terraformBlock returns the operator's settings with a backend, for some plugins.
// It overrides the root module's, so it repeats that one's constraints.
func (o *operator) terraformBlock(backend []byte, root *module, plugins []string) []byte {
	requirements := hclwrite.NewEmptyFile()
	for _, plugin := range lists.Filter(plugins, o.lists) {
		fields := map[string]cty.Value{}
		if source := cmp.Or(o.plugins[plugin], root.plugins[plugin]); source != "" {
			fields["source"] = cty.StringVal(source)
		}
		if versions := slices.Concat(o.versions[plugin], root.versions[plugin]); len(versions) > 0 {
			fields["version"] = cty.StringVal(strings.Join(versions, ", "))
		}
		if len(fields) > 0 {
			requirements.Body().SetAttributeValue(plugin, cty.ObjectVal(fields))
		}
	}
	return fmt.Appendf(nil, "terraform {\n%s%srequired_providers {\n%s}\n}\n", backend, o.settings, requirements.Bytes())
}

func (o *operator) noteSecrets(body *hclsyntax.Body) {
	for name, argument := range body.Attributes {
		if text, ok := constantText(argument.Expr); ok {
			o.secrets.addByName(map[string]any{name: text})
		}
	}
	for _, block := range body.Blocks {
		o.noteSecrets(block.Body)
	}
}

func textsIn(body *hclsyntax.Body, source []byte) map[string][]byte {
	texts := map[string][]byte{}
	for name, argument := range body.Attributes {
		texts[name] = textOf(argument, source)
	}
	for _, block := range body.Blocks {
		texts[block.Type] = append(texts[block.Type], textOf(block, source)...)
	}
	return texts
}

func textOf(node hclsyntax.Node, source []byte) []byte {
	return fmt.Appendf(nil, "%s\n", node.Range().SliceBytes(source))
}
