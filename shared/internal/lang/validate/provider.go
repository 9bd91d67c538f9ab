package validate

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/lang/document"
	"github.com/cairn/cairn/shared/internal/lang/expr"
	"github.com/cairn/cairn/shared/internal/sys/outbound"
	"github.com/cairn/cairn/shared/internal/sys/queue"
)

func checkProvider(p *api.Provider, stack api.Stack) document.Problems {
	var problems document.Problems
	documentName.check(&problems, "name", p.Name)
	checkLabels(&problems, "labels", p.Labels)
	checkOutputNames(&problems, "sensitive", p.Sensitive.Names)
	_, errs := expr.CheckCondition("allow", p.Allow, expr.Names{Vars: []string{"inputs", "run"}})
	addErrors(&problems, errs)
	switch p.EffectiveDriver() {
	case api.DriverQueue:
		checkTypes(&problems, p.Types)
		checkSupports(&problems, p)
		checkProviderQueue(&problems, p, stack)
	case api.DriverKubernetes:
		checkProviderQueue(&problems, p, stack)
	case api.DriverATProto:
		checkATProto(&problems, p, stack)
	default:
		checkOneOf(&problems, "driver", p.Driver, api.DriverQueue, api.DriverKubernetes, api.DriverATProto)
		return problems
	}
	checkOtherDriversFields(&problems, p)
	return problems
}

// checkOtherDriversFields refuses the fields of other drivers, which would be ignored.
func checkOtherDriversFields(problems *document.Problems, p *api.Provider) {
	driver := p.EffectiveDriver()
	atproto := driver == api.DriverATProto
	refuseFields(problems, "", "it does not apply to a provider with `driver: "+string(driver)+"`", []field{
		{"types", len(p.Types) > 0 && driver != api.DriverQueue},
		{"queue", p.Queue != "" && atproto},
		{"certifies", p.Certifies && atproto},
		{"service", p.Service != "" && !atproto},
		{"identifier", p.Identifier != "" && !atproto},
		{"passwordFrom", p.PasswordFrom != "" && !atproto},
		{"collections", len(p.Collections) > 0 && !atproto},
		{"retainCollections", len(p.RetainCollections) > 0 && !atproto},
		{"supports", len(p.Supports) > 0 && driver != api.DriverQueue},
		{"resync", p.Resync != 0 && driver == api.DriverKubernetes},
	})
}

func checkTypes(problems *document.Problems, types []string) {
	if len(types) == 0 {
		problems.Addf("types", "a queue provider needs the types that it serves")
	}
	seen := map[string]bool{}
	for i, name := range types {
		field := element("types", i)
		if prefix, isPattern := strings.CutSuffix(name, "*"); !isPattern {
			checkType(problems, field, name)
		} else if !typeName.pattern.MatchString(prefix + "x") {
			problems.Addf(field, "%.64q is not a pattern: want the start of a type and then one *, such as AWS::*", name)
		}
		switch {
		case driver.TraitsOfType(name).BuiltIn():
			problems.Addf(field, "%s is built in: no provider serves it", name)
		case driver.TraitsOfType(name).Reserved():
			driver, _, _ := strings.Cut(name, ".")
			problems.Addf(field, "%s is served only by a provider with `driver: %s`", name, driver)
		case seen[name]:
			problems.Addf(field, "duplicate type %.64q", name)
		}
		seen[name] = true
	}
}

func checkSupports(problems *document.Problems, p *api.Provider) {
	for i, c := range p.Supports {
		checkOneOf(problems, element("supports", i), c, api.CapabilityPlan, api.CapabilityRead, api.CapabilityImport)
	}
	if p.Resync != 0 && !p.Can(api.CapabilityRead) {
		problems.Addf("resync", "it does not apply to a queue provider without `supports: [read]`")
	}
}

// SQS's rule for the name of a queue.
var queueName = regexp.MustCompile(`^([\w-]{1,80}|[\w-]{1,75}\.fifo)$`)

const queueNameWords = "at most 80 letters, digits, hyphens and underscores, a .fifo at the end included"

func checkProviderQueue(problems *document.Problems, p *api.Provider, stack api.Stack) {
	if p.Queue != "" {
		checkQueue(problems, "queue", p.Queue)
		if slices.Contains(stack.Queues(), queue.Name(p.Queue)) {
			problems.Addf("queue", "%s is one of the stack's own queues: a provider needs its own", queue.Name(p.Queue))
		}
	} else if name := stack.ProviderQueue(*p); documentName.pattern.MatchString(p.Name) && !queueName.MatchString(name) {
		problems.Addf("name", "it does not fit in the name of its queue, %s, which takes %s: change it, or set queue", name, queueNameWords)
	}
}

// checkQueue checks the name or the URL of a queue.
func checkQueue(problems *document.Problems, field, nameOrURL string) {
	valid := queueName.MatchString(nameOrURL)
	if u, err := url.Parse(nameOrURL); err == nil && u.Host != "" {
		valid = (u.Scheme == "https" || u.Scheme == "http") && queueName.MatchString(queue.Name(nameOrURL))
	}
	if !valid {
		problems.Addf(field, "%.120q is not a queue: want its URL, or a name of %s", nameOrURL, queueNameWords)
	}
}

var collectionName = syntax{
	regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?(\.[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?)+\.[A-Za-z][A-Za-z0-9]{0,62}$`),
	"the NSID of a collection, such as example.blog.post",
}

func checkATProto(problems *document.Problems, p *api.Provider, stack api.Stack) {
	if err := outbound.CheckURL(p.Service); err != nil {
		problems.Addf("service", "%v", err)
	}
	if p.Identifier == "" {
		problems.Addf("identifier", "it is required: give the account's handle or DID")
	}
	if _, err := outbound.ParameterName(p.PasswordFrom, stack); err != nil {
		problems.Addf("passwordFrom", "%v", err)
	}
	if len(p.Collections) == 0 {
		problems.Addf("collections", "an atproto provider needs the collections where it may write")
	}
	for i, name := range p.Collections {
		collectionName.check(problems, element("collections", i), name)
	}
	for i, name := range p.RetainCollections {
		collectionName.check(problems, element("retainCollections", i), name)
	}
}
