package tofu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/terraform-exec/tfexec"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

const (
	// singleName is the name of a lone resource or data source, and of the output that holds it.
	singleName = "this"
	// marksOutput names the sensitive attributes of what stands alone.
	marksOutput = "cairn_sensitive"
	// textsVariable lists every text in a spec that is not a module's input.
	textsVariable = "cairn_texts"
	valuesFile    = "cairn.tfvars.json"
)

// root is an initialised root module. A run's module is the root itself, so that
// state made by hand keeps its addresses.
type root struct {
	tf  *tfexec.Terraform
	dir string
	// outputs names those that a module declares.
	outputs []string
	// ownProviders says that not every provider block is the operator's.
	ownProviders bool
}

// draft is a root module that is being put together.
type draft struct {
	spec spec
	dir  string
	// modules holds the root and all that it calls.
	modules []*module
	// generated is the part of the configuration that follows from the spec.
	generated map[string]any
	texts     []string
	// planning says that api.Unknown in a text stands for a value yet to come.
	planning bool
}

// initRoot writes the configuration for s and initialises it.
func (j *job) initRoot(ctx context.Context, s spec, files *bundle) (*root, error) {
	d := &draft{spec: s, dir: j.folder.join("root"), generated: map[string]any{}, texts: []string{}, planning: len(j.req.Unknown) > 0}
	if !s.isModule() {
		d.addSingle(j.singleImport(s))
	} else if err := j.addModule(ctx, d, files); err != nil {
		return nil, err
	}
	values, err := j.valuesFor(d)
	if err != nil {
		return nil, err
	}
	plugins := d.plugins(j.operator, j.state.plugins())
	own, merged, err := d.providerBlocks(j.operator, plugins)
	if err != nil {
		return nil, err
	}
	d.generated["variable"] = map[string]any{textsVariable: map[string]any{"type": "list(string)"}}
	values[textsVariable] = d.texts

	// A plan for a resource that has no workspace must not make one.
	backend, workspace := j.operator.backendBlock, j.workspace
	if !j.backend.has(workspace) {
		backend, workspace = localBackend(j.folder.join("empty.tfstate"), j.folder.join("empty")), defaultWorkspace
	}
	err = errors.Join(
		writeFiles(d.dir, j.operator.files),
		writeFiles(d.dir, map[string][]byte{
			settingsFile:         append(j.operator.terraformBlock(backend, d.modules[0], plugins), merged...),
			"cairn_providers.tf": own,
			"cairn.tf.json":      toJSON(d.generated),
			valuesFile:           toJSON(values),
		}),
		selectWorkspace(d.dir, workspace),
	)
	if err != nil {
		return nil, err
	}
	tf, err := j.command(d.dir)
	if err != nil {
		return nil, err
	}
	if err := initialise(ctx, tf, j.cfg.PluginDir); err != nil {
		return nil, err
	}
	if err := d.checkNoFiles(); err != nil {
		return nil, err
	}
	for _, plugin := range d.steeredPlugins(j.operator) {
		if err := j.isolate(d.dir, plugin); err != nil {
			return nil, fmt.Errorf("keep the runner's credentials from the plugin %s: %w", plugin, err)
		}
	}
	ownProviders := len(s.Providers) > 0 || slices.ContainsFunc(d.modules, func(m *module) bool { return len(m.providers) > 0 })
	return &root{tf: tf, dir: d.dir, outputs: d.modules[0].outputs, ownProviders: ownProviders}, dropChecksums(d.dir)
}

func (j *job) addModule(ctx context.Context, d *draft, files *bundle) error {
	top := d.dir
	d.dir = filepath.Join(top, files.Dir)
	err := files.unpack(top)
	if err == nil && isLocal(files.Origin) {
		err = files.linkNeighbours(top, j.cfg.Dir)
	}
	if err == nil {
		d.modules, err = readModules(os.DirFS(top), files.Dir)
	}
	callsOut := func(m *module) bool {
		return slices.ContainsFunc(m.calls, func(source string) bool { return !isLocal(source) })
	}
	if err != nil || !slices.ContainsFunc(d.modules, callsOut) {
		return err
	}
	dirs, err := j.getModules(ctx, d.dir)
	if err != nil {
		return err
	}
	d.modules = d.modules[:1]
	for call, dir := range dirs {
		if call == "" {
			continue
		}
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(d.dir, dir)
		}
		m, err := readModule(os.DirFS(dir), ".")
		if err != nil {
			return fmt.Errorf("read module.%s: %w", call, err)
		}
		d.modules = append(d.modules, m)
	}
	return nil
}

func (d *draft) addSingle(importID string) {
	kind, resourceType, address := "resource", d.spec.Resource, d.spec.address()
	if d.spec.Data != "" {
		kind, resourceType = "data", d.spec.Data
	}
	d.generated[kind] = map[string]any{resourceType: map[string]any{singleName: d.body(d.spec.Inputs)}}
	d.generated["output"] = map[string]any{
		singleName: map[string]any{"value": "${" + address + "}", "sensitive": true},
		// Encoding carries up a mark from any depth.
		marksOutput: map[string]any{"value": "${[for name, value in " + address + " : name if issensitive(jsonencode(value))]}", "sensitive": true},
	}
	if importID != "" {
		d.generated["import"] = []any{map[string]any{"to": address, "id": d.literal(importID)}}
	}
	d.modules = []*module{newModule(".")}
	d.modules[0].use(pluginOf(resourceType), "")
}

// address is where a lone resource or data source is in its state.
func (s spec) address() string {
	if s.Data != "" {
		return "data." + s.Data + "." + singleName
	}
	return s.Resource + "." + singleName
}

func (d *draft) body(arguments api.Object) any { return d.literal(map[string]any(arguments)) }

// literal returns a JSON value as configuration. There a text would be a
// template, so each is moved into a variable, where it is only text.
func (d *draft) literal(value any) any {
	switch value := value.(type) {
	case string:
		if d.planning && strings.Contains(value, api.Unknown) {
			return "${jsondecode(uuid())}" // of any type, and unknown until an apply
		}
		return d.reference(value)
	case []any:
		return lists.Map(value, d.literal)
	case map[string]any:
		fields := map[string]any{}
		for key, field := range value {
			// An identifier may name an argument, and holds no template.
			if !identifier.MatchString(key) {
				key = d.reference(key)
			}
			fields[key] = d.literal(field)
		}
		return fields
	}
	return value
}

func (d *draft) reference(text string) string {
	d.texts = append(d.texts, text)
	return fmt.Sprintf("${var.%s[%d]}", textsVariable, len(d.texts)-1)
}

// valuesFor returns the values of the module's own variables. A run can set no other.
func (j *job) valuesFor(d *draft) (map[string]any, error) {
	values := map[string]any{}
	if !d.spec.isModule() {
		return values, nil
	}
	for _, name := range slices.Sorted(maps.Keys(d.spec.Inputs)) {
		sensitive, declared := d.modules[0].variables[name]
		switch {
		case declared:
			values[name] = d.spec.Inputs[name]
		case j.req.Operation != api.EventResourceDelete:
			return nil, fmt.Errorf("inputs.%s: the module %s has no such variable", name, d.spec.Source)
		}
		if sensitive {
			j.secrets.add(values[name])
		}
	}
	return values, nil
}

// plugins returns the local names of the plugins that the modules use, and of some more.
// The operator may know one by another name.
func (d *draft) plugins(o *operator, more []string) []string {
	for _, m := range d.modules {
		for plugin, source := range m.plugins {
			more = append(more, plugin)
			for listed, listedSource := range o.plugins {
				if fullName(listed, listedSource) == fullName(plugin, source) {
					more = append(more, listed)
				}
			}
		}
	}
	return lists.Union(more)
}

// fullName returns a plugin's namespace and name.
func fullName(plugin, source string) string {
	parts := strings.Split("hashicorp/"+strings.ToLower(cmp.Or(source, plugin)), "/")
	return path.Join(parts[len(parts)-2:]...)
}

// providerBlocks settles whose block configures each plugin. It returns the
// operator's that stand alone, and those to merge with the module's own.
func (d *draft) providerBlocks(o *operator, plugins []string) (own, merged []byte, err error) {
	type key struct{ plugin, alias string }
	operators, taken := map[key]operatorBlock{}, map[key]bool{}
	for _, block := range o.blocks {
		operators[key{block.plugin, block.alias}] = block
	}
	for _, block := range d.modules[0].providers {
		taken[key{block.plugin, block.alias}] = true
		base, found := operators[key{block.plugin, block.alias}]
		if !found {
			base, found = operators[key{block.plugin, ""}]
		}
		if found && d.modules[0].harmless(block.plugin, block.alias) {
			merged = append(merged, base.text(block.alias, block.arguments)...)
		}
	}
	runs := map[string]any{}
	for plugin, arguments := range d.spec.Providers {
		switch {
		case taken[key{plugin, ""}]:
			return nil, nil, fmt.Errorf("providers.%s is not allowed: the module has a provider block of its own for that plugin", plugin)
		case !slices.Contains(plugins, plugin):
			return nil, nil, fmt.Errorf("providers.%s: nothing here uses that plugin", plugin)
		}
		taken[key{plugin, ""}], runs[plugin] = true, d.body(arguments)
		d.generated["provider"] = runs
	}
	for _, block := range o.blocks {
		if slices.Contains(plugins, block.plugin) && !taken[key{block.plugin, block.alias}] {
			own = append(own, block.text(block.alias, nil)...)
		}
	}
	return own, merged, nil
}

// steeredPlugins returns the names, as installed, of the plugins whose host a run may choose.
func (d *draft) steeredPlugins(o *operator) (names []string) {
	add := func(plugin string, sources ...string) {
		names = append(names, path.Base(fullName(plugin, cmp.Or(sources...))))
	}
	for plugin := range d.spec.Providers {
		add(plugin, o.plugins[plugin], d.modules[0].plugins[plugin])
	}
	for i, m := range d.modules {
		for _, block := range m.providers {
			switch {
			case len(block.steering()) == 0:
			case i == 0:
				add(block.plugin, o.plugins[block.plugin], m.plugins[block.plugin])
			default:
				add(block.plugin, m.plugins[block.plugin])
			}
		}
	}
	return lists.Union(names)
}

// checkNoFiles refuses a run that would have a plugin read one of the runner's
// files, such as its kubeconfig, on the way to a host that the run chose.
func (d *draft) checkNoFiles() error {
	given := map[string]any{}
	for plugin, arguments := range d.spec.Providers {
		given["providers."+plugin] = map[string]any(arguments)
	}
	for _, block := range d.modules[0].providers {
		for _, name := range inputsBehind(block.steering(), d.spec.Inputs) {
			given["inputs."+name] = d.spec.Inputs[name]
		}
	}
	for place, text := range leaves(given) {
		name := text
		if !filepath.IsAbs(name) {
			name = d.dir + string(filepath.Separator) + name
		}
		info, err := os.Stat(name)
		isFile := err == nil && info.Mode().IsRegular()
		if isFile || strings.HasPrefix(text, "~/") {
			return fmt.Errorf("%s is not allowed: it names one of the runner's files; give the content itself", strings.Join(place, "."))
		}
	}
	return nil
}

// inputsBehind returns the inputs that references may lead to. Behind a local there may be any.
func inputsBehind(references []hcl.Traversal, inputs api.Object) (names []string) {
	for _, reference := range references {
		variable, named := reference[min(1, len(reference)-1)].(hcl.TraverseAttr)
		if reference.RootName() != "var" || !named {
			return slices.Collect(maps.Keys(inputs))
		}
		names = append(names, variable.Name)
	}
	return names
}
