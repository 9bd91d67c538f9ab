package applier

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire"
)

// This file finds what else a delete would take: what a Namespace or a definition
// holds, and an object that another desire names.

// declared returns the provider's apply desires whose targets pass the test, as the table has them now.
func (p *pass) declared(ctx context.Context, test func(desire.Target) bool) ([]desire.Entry, error) {
	all, err := p.listings.Do(ctx, struct{}{})
	if err != nil {
		return nil, ownError{err}
	}
	return lists.Filter(all, func(e desire.Entry) bool {
		return e.Declared != nil && e.ID != p.report.Slot.ID && test(e.Declared.Target)
	}), nil
}

// aliases returns the other apply desires for the same cluster-scoped object. The control
// plane does not know the scope of a custom kind, so each namespace written gives another slot.
func (p *pass) aliases(ctx context.Context, res resource, t desire.Target) ([]desire.Entry, error) {
	unambiguous := driver.ClusterScoped(t.Group(), t.Kind) && cmp.Or(t.Namespace, desire.DefaultNamespace) == desire.DefaultNamespace
	if res.namespace != "" || unambiguous {
		return nil, nil
	}
	return p.declared(ctx, func(other desire.Target) bool {
		return other.Group() == t.Group() && other.Kind == t.Kind && other.Name == t.Name
	})
}

// checkEmpty returns a waitError if deleting live would take an object that some run declares or has retained.
//
// The table tells only of this provider's runs, and not of what they have retained.
// The rest is found in the cluster, by the label that all of Cairn's objects bear.
func (p *pass) checkEmpty(ctx context.Context, t desire.Target, live *unstructured.Unstructured) error {
	if kind := kindOf(live); kind != namespaceKind && kind != definitionKind {
		return nil
	}
	occupant, err := p.declaredIn(ctx, live)
	if occupant == "" && err == nil {
		occupant, err = p.markedIn(ctx, live)
	}
	if occupant == "" {
		return err
	}
	return &waitError{api.ReasonNotEmpty, fmt.Sprintf("deleting %s would delete %s", t, occupant)}
}

// declaredIn describes an object in a Namespace or of a definition that one of this provider's runs declares.
func (p *pass) declaredIn(ctx context.Context, container *unstructured.Unstructured) (string, error) {
	inNamespace, defined := kindOf(container) == namespaceKind, definedKind(container)
	entries, err := p.declared(ctx, func(t desire.Target) bool {
		if inNamespace {
			return t.Namespace == container.GetName()
		}
		return defined == schema.GroupKind{Group: t.Group(), Kind: t.Kind}
	})
	if err != nil {
		return "", err
	}
	for _, e := range entries {
		res, err := p.cluster.resolveAnyVersion(ctx, e.Declared.Target)
		if impossible(err) || (err == nil && inNamespace && res.namespace == "") {
			continue
		}
		var live *unstructured.Unstructured
		if err == nil {
			live, err = p.cluster.get(ctx, res, e.Declared.Target.Name)
		}
		if err != nil && !apierrors.IsForbidden(err) {
			return "", err
		}
		if live != nil && live.GetDeletionTimestamp() == nil {
			return fmt.Sprintf("%s, which resource %s of run %s declares", e.Declared.Target, e.Declared.Owner.Name, e.Declared.Owner.Run), nil
		}
	}
	return "", nil
}

// markedIn describes an object in a Namespace or of a definition that any of Cairn's appliers has written.
func (p *pass) markedIn(ctx context.Context, container *unstructured.Unstructured) (string, error) {
	kinds, err := p.kindsIn(ctx, container)
	if err != nil {
		return "", err
	}
	found, errs := make([]string, len(kinds)), make([]error, len(kinds))
	p.env.Each(len(kinds), func(i int) {
		objects, err := p.cluster.listMetadata(ctx, kinds[i].resource, managedSelector)
		if !apierrors.IsForbidden(err) {
			errs[i] = err
		}
		for _, o := range objects {
			// Controllers copy labels and annotations to what they make, but not managers.
			if o.DeletionTimestamp == nil && slices.ContainsFunc(o.ManagedFields, isCairn) {
				found[i] = fmt.Sprintf("%s %s, which %.200q (stack/provider/run) declares or has retained: remove it from its run, "+
					"or if no run has it, delete it or its label %s", kinds[i].kind, cache.MetaObjectToName(&o), markOf(&o), managedLabel)
				return
			}
		}
	})
	return cmp.Or(found...), cmp.Or(errs...)
}

// kindsIn returns where the contents of a Namespace or a definition are listed.
func (p *pass) kindsIn(ctx context.Context, container *unstructured.Unstructured) ([]servedKind, error) {
	if kindOf(container) == namespaceKind {
		return p.cluster.namespacedKinds(ctx, container.GetName())
	}
	if conditionOf(container, "Established")["status"] != "True" {
		return nil, nil // it has never held anything
	}
	kind := definedKind(container)
	versions, _ := lookup(container.Object, pathOf("spec", "versions")).([]any)
	for _, v := range versions {
		if lookup(v, pathOf("served")) == true {
			gvr := schema.GroupVersionResource{Group: kind.Group, Version: nameOf(v), Resource: text(container, "spec", "names", "plural")}
			return []servedKind{{resource{gvr: gvr}, kind.Kind}}, nil
		}
	}
	return nil, notServed(container)
}

func definedKind(definition *unstructured.Unstructured) schema.GroupKind {
	return schema.GroupKind{Group: text(definition, "spec", "group"), Kind: text(definition, "spec", "names", "kind")}
}

func notServed(definition *unstructured.Unstructured) error {
	return &waitError{api.ReasonKubeAPIError, fmt.Sprintf(
		"CustomResourceDefinition %s serves no version, so its objects cannot be seen: set served: true on one", definition.GetName())}
}

// checkUndefined returns nil only if a kind that is not served has no definition either. One that serves no version keeps its objects.
func (c *cluster) checkUndefined(ctx context.Context, t desire.Target) error {
	if !driver.CustomGroup(t.Group()) {
		return nil
	}
	all, err := c.listMetadata(ctx, definitions, "")
	if err != nil {
		return fmt.Errorf("the cluster does not serve %s, and cannot tell whether it is still defined: %w", t.Kind, err)
	}
	for _, d := range all {
		if _, group, _ := strings.Cut(d.Name, "."); group != t.Group() {
			continue
		}
		definition, err := c.find(ctx, definitions, d.Name)
		if err != nil {
			return err
		}
		if definition != nil && definedKind(definition).Kind == t.Kind && conditionOf(definition, "Established")["status"] == "True" {
			return notServed(definition)
		}
	}
	return nil
}
