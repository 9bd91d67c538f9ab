package tofu

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cairn/cairn/shared/api"
)

// spec is what a run asks for: a module, one resource, or one data source.
type spec struct {
	Source   string `json:"source"`
	Version  string `json:"version"`
	Resource string `json:"resource"`
	Data     string `json:"data"`
	// Inputs are a module's variables, or the arguments of the other two.
	Inputs api.Object `json:"inputs"`
	// Providers holds whole provider blocks, by plugin.
	Providers map[string]api.Object `json:"providers"`
}

const (
	builtinPlugin = "terraform"
	moduleShape   = "module"
)

var (
	identifier = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]*$`)
	// These speak to OpenTofu and not to the plugin. So do "_" and "//", which are no identifiers.
	resourceMetaArguments = []string{"connection", "count", "depends_on", "dynamic", "for_each", "lifecycle", "locals", "provider", "provisioner"}
	providerMetaArguments = []string{"alias", "dynamic", "for_each", "version"}
	// ambientArgument matches those by which the well-known plugins run a program,
	// read a file or ask the machine for its identity.
	ambientArgument = regexp.MustCompile(`^exec$|_(file|path)s?$|^use_(msi|cli)$|identity_auth$|metadata`)
)

func decodeSpec(object api.Object) (s spec, err error) {
	data, err := api.Marshal(object)
	if err != nil {
		return s, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s); err != nil {
		return s, fmt.Errorf("read the spec, whose fields are source, version, resource, data, inputs and providers: %w", err)
	}
	return s, nil
}

// shape says what kind of thing s is. A workspace keeps one shape while it manages anything.
func (s spec) shape() string {
	switch {
	case s.Resource != "":
		return "resource " + s.Resource
	case s.Data != "":
		return "data " + s.Data
	}
	return moduleShape
}

func (s spec) isModule() bool { return s.Source != "" }

// origin names a module's files.
func (s spec) origin() string { return strings.TrimSpace(s.Source + " " + s.Version) }

// pluginOf returns the plugin that a type of resource belongs to.
func pluginOf(resourceType string) string {
	plugin, _, _ := strings.Cut(resourceType, "_")
	return plugin
}

// checkSpec returns a spec that keeps to what the operator allows.
func (r *Runner) checkSpec(object api.Object) (spec, error) {
	s, err := decodeSpec(object)
	if err != nil {
		return s, err
	}
	named := slices.DeleteFunc([]string{s.Source, s.Resource, s.Data}, func(field string) bool { return field == "" })
	switch {
	case len(named) != 1:
		return s, errors.New("the spec needs exactly one of source, resource and data")
	case s.isModule():
		err = checkSource(s, r.cfg.Allow)
	default:
		err = r.checkSingle(s, named[0])
	}
	return s, errors.Join(err, checkProviders(s, r.cfg.Configurable))
}

func (r *Runner) checkSingle(s spec, resourceType string) error {
	plugin := pluginOf(resourceType)
	// With a plugin folder OpenTofu can find no plugin but those in it.
	available := r.cfg.PluginDir != "" || plugin == builtinPlugin || r.operator.lists(plugin)
	switch {
	case s.Version != "":
		return errors.New("version goes only with a module's source")
	case !identifier.MatchString(resourceType):
		return fmt.Errorf("%q is not a type's name", resourceType)
	case plugin == builtinPlugin && s.Resource != "terraform_data":
		return fmt.Errorf("%s is not allowed: of the built-in types only the resource terraform_data is, since the data source reads others' state", resourceType)
	case !available:
		return fmt.Errorf("%s needs the plugin %s, which is not listed in the runner's required_providers", resourceType, plugin)
	}
	return checkArguments("inputs", s.Inputs, resourceMetaArguments)
}

func checkProviders(s spec, configurable []string) error {
	for _, plugin := range slices.Sorted(maps.Keys(s.Providers)) {
		place := "providers." + plugin
		if !slices.Contains(configurable, plugin) {
			return fmt.Errorf("%s is not allowed: the runner was not started with --configurable %s", place, plugin)
		}
		if err := checkArguments(place, s.Providers[plugin], providerMetaArguments); err != nil {
			return err
		}
		if path := ambientIn(map[string]any(s.Providers[plugin])); path != "" {
			return fmt.Errorf("%s%s is not allowed: it would use the runner's own programs, files or identity", place, path)
		}
	}
	return nil
}

// ambientIn returns the path to an argument that would get round a plugin's isolation, if there is one.
func ambientIn(value any) string {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if path := ambientIn(item); path != "" {
				return path
			}
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			turnsOff := name == "skip_metadata_api_check" && fmt.Sprint(value[name]) == "true"
			if ambientArgument.MatchString(name) && !turnsOff {
				return "." + name
			}
			if path := ambientIn(value[name]); path != "" {
				return "." + name + path
			}
		}
	}
	return ""
}

func checkArguments(place string, arguments api.Object, reserved []string) error {
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		if !identifier.MatchString(name) || slices.Contains(reserved, name) {
			return fmt.Errorf("%s.%s is not allowed: %s holds only the plugin's own arguments", place, name, place)
		}
	}
	return nil
}

// digest names a JSON value without holding it.
func digest(v any) string {
	sum := sha256.Sum256(toJSON(v))
	return hex.EncodeToString(sum[:16])
}
