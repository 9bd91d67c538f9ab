package tofu

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// state is what the runner reads of a workspace's state file.
type state struct {
	Lineage   string
	Outputs   map[string]output
	Resources []stateResource
}

type output struct {
	Value     any
	Sensitive bool
}

type stateResource struct {
	Module, Mode, Type, Name, Provider string
	Instances                          []instance
}

type instance struct {
	Key        any `json:"index_key"`
	Attributes map[string]any
	// Sensitive holds the path to each sensitive value.
	Sensitive [][]struct{ Value any } `json:"sensitive_attributes"`
}

// sensitive names the attributes that hold anything sensitive.
func (i instance) sensitive() (names []string) {
	for _, path := range i.Sensitive {
		if len(path) == 0 {
			return slices.Sorted(maps.Keys(i.Attributes))
		}
		if name, ok := path[0].Value.(string); ok {
			names = append(names, name)
		}
	}
	return lists.Union(names)
}

func (s state) managed() []stateResource {
	return lists.Filter(s.Resources, func(r stateResource) bool { return r.Mode == "managed" && len(r.Instances) > 0 })
}

func (s state) manages() bool { return len(s.managed()) > 0 }

var pluginInAddress = regexp.MustCompile(`/([^/"]+)"]`)

// plugins names those that the state needs, though its module may no longer use them.
func (s state) plugins() (names []string) {
	for _, resource := range s.managed() {
		if found := pluginInAddress.FindStringSubmatch(resource.Provider); found != nil {
			names = append(names, found[1])
		}
	}
	return names
}

// outputs returns a module's outputs, or the attributes of what stands alone,
// and names the sensitive ones. A state leaves out an output that is null.
func (s state) outputs(isModule bool, declared []string) (values api.Object, sensitive []string) {
	values = api.Object{}
	if !isModule {
		attributes, _ := withCairnsNumbers(s.Outputs[singleName].Value).(map[string]any)
		maps.Copy(values, attributes)
		for _, name := range leaves(s.Outputs[marksOutput].Value) {
			sensitive = append(sensitive, name)
		}
		return values, sensitive
	}
	for _, name := range declared {
		values[name] = nil
	}
	for _, name := range slices.Sorted(maps.Keys(s.Outputs)) {
		values[name] = withCairnsNumbers(s.Outputs[name].Value)
		if s.Outputs[name].Sensitive {
			sensitive = append(sensitive, name)
		}
	}
	return values, sensitive
}

// withCairnsNumbers returns a value with its numbers as Cairn holds them. OpenTofu's
// have no limit, and one that is too large becomes text.
func withCairnsNumbers(value any) any {
	switch value := value.(type) {
	case json.Number:
		var number api.Value
		if number.UnmarshalJSON([]byte(value)) != nil {
			return value.String()
		}
		return number.Data
	case []any:
		return lists.Map(value, withCairnsNumbers)
	case map[string]any:
		return lists.MapValues(value, withCairnsNumbers)
	}
	return value
}

func (s state) secrets() (found secrets) {
	_, alone := s.Outputs[marksOutput]
	values, sensitive := s.outputs(!alone, nil)
	for _, name := range sensitive {
		found.add(values[name])
	}
	for _, resource := range s.Resources {
		for _, one := range resource.Instances {
			for _, name := range one.sensitive() {
				found.add(withoutType(one.Attributes[name]))
			}
		}
	}
	return found
}

// withoutType unwraps the value of an attribute that can have any type.
func withoutType(attribute any) any {
	if typed, ok := attribute.(map[string]any); ok && len(typed) == 2 && typed["type"] != nil && typed["value"] != nil {
		return typed["value"]
	}
	return attribute
}

// externalID is the same for two workspaces that manage the same things, so that
// Cairn does not prune one that `cairn replace` has only made again. A plugin's
// id alone proves nothing: every random_password has the id "none". It is empty
// where only secrets would tell two things apart, or nothing can be made twice.
func (s state) externalID() string {
	var things []string
	for _, resource := range s.managed() {
		for _, one := range resource.Instances {
			if one.arn() == "" && (one.holdsSecret() || pluginOf(resource.Type) == builtinPlugin) {
				return ""
			}
			things = append(things, resource.identity(one))
		}
	}
	if len(things) == 0 {
		return ""
	}
	slices.Sort(things)
	return digest(things)
}

// identities returns what tells each managed thing from any other, by its address.
func (s state) identities(needsARN bool) map[string]string {
	found := map[string]string{}
	for _, resource := range s.managed() {
		for _, one := range resource.Instances {
			if one.arn() != "" || !needsARN {
				found[resource.address(one)] = resource.identity(one)
			}
		}
	}
	return found
}

func (r stateResource) identity(one instance) string {
	var identity any = one.Attributes
	if one.arn() != "" {
		identity = []any{one.arn(), one.Attributes["id"]} // the ARN may be that of what it points to
	}
	return digest([]any{r.Provider, r.Type, identity})
}

func (r stateResource) address(one instance) string {
	address := strings.TrimPrefix(r.Module+"."+r.Type+"."+r.Name, ".")
	switch key := one.Key.(type) {
	case string:
		return fmt.Sprintf("%s[%s]", address, hclwrite.TokensForValue(cty.StringVal(key)).Bytes())
	case json.Number:
		return fmt.Sprintf("%s[%s]", address, key)
	}
	return address
}

func (i instance) arn() string {
	arn, _ := i.Attributes["arn"].(string)
	return arn
}

func (i instance) holdsSecret() bool {
	return slices.ContainsFunc(i.sensitive(), func(name string) bool { return i.Attributes[name] != nil })
}
