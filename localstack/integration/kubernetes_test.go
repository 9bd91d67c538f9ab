package integration_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/applier"
)

// cluster is as much of an API server as an applier needs to keep ConfigMaps
// without watching them. The applier's own tests run on a real one.
type cluster struct {
	mu      sync.Mutex
	objects map[string]*unstructured.Unstructured
	version int
}

func (c *cluster) handler() http.Handler {
	const object = "/api/v1/namespaces/default/configmaps/{name}"
	mux := http.NewServeMux()
	route := func(pattern string, answer func(*http.Request) (int, any)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			c.mu.Lock()
			defer c.mu.Unlock()
			code, body := answer(r)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(code)
			_ = json.NewEncoder(w).Encode(body) // the applier may have gone
		})
	}
	route("/", func(*http.Request) (int, any) { return failure(http.StatusForbidden, metav1.StatusReasonForbidden, "") })
	route("GET /api/v1", func(*http.Request) (int, any) {
		return http.StatusOK, metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: "configmaps", Kind: "ConfigMap", Namespaced: true}}}
	})
	route("GET "+object, c.get)
	route("PATCH "+object, c.apply)
	route("DELETE "+object, func(r *http.Request) (int, any) {
		defer delete(c.objects, r.PathValue("name"))
		return c.get(r)
	})
	return mux
}

func failure(code int32, reason metav1.StatusReason, name string) (int, any) {
	return int(code), metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: code, Reason: reason, Details: &metav1.StatusDetails{Name: name},
	}
}

func (c *cluster) get(r *http.Request) (int, any) {
	if object := c.objects[r.PathValue("name")]; object != nil {
		return http.StatusOK, object
	}
	return failure(http.StatusNotFound, metav1.StatusReasonNotFound, r.PathValue("name"))
}

func (c *cluster) apply(r *http.Request) (int, any) {
	object := new(unstructured.Unstructured)
	if json.NewDecoder(r.Body).Decode(object) != nil {
		return failure(http.StatusBadRequest, metav1.StatusReasonBadRequest, "")
	}
	c.version++
	object.SetNamespace("default")
	object.SetUID(types.UID("uid-" + object.GetName()))
	object.SetResourceVersion(strconv.Itoa(c.version))
	if !r.URL.Query().Has("dryRun") {
		c.objects[object.GetName()] = object
	}
	return http.StatusOK, object
}

// values returns the value of each ConfigMap's key "v", by name.
func (c *cluster) values() map[string]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	values := map[string]string{}
	for name, object := range c.objects {
		values[name], _, _ = unstructured.NestedString(object.Object, "data", "v")
	}
	return values
}

// cluster registers the Kubernetes provider NAME-east, and runs the real applier for it.
func (s *scene) cluster() *cluster {
	s.t.Helper()
	c := &cluster{objects: map[string]*unstructured.Unstructured{}}
	server := httptest.NewServer(c.handler())
	s.t.Cleanup(server.Close)
	name := s.name + "-east"
	s.queue(stack.Name.ProviderQueue(api.Provider{Name: name}))
	s.apply("{kind: Provider, name: NAME-east, driver: kubernetes}")
	agent, err := applier.New(applier.Config{
		Stack: stack.Name, Provider: name, AWS: calls.as(stack.AWS, caller{applierRole, name}),
		Cluster: &rest.Config{Host: server.URL}, Resync: time.Second, Log: slog.New(slog.NewTextHandler(s.t.Output(), &slog.HandlerOptions{Level: slog.LevelError})),
	})
	require.NoError(s.t, err)
	s.serve(agent.Run)
	s.eventually(func(c *assert.CollectT) {
		lease, err := viewer.ApplierLease(s.ctx, name)
		require.NoError(c, err)
		assert.Positive(c, lease.Term)
	})
	return c
}

const configMaps = `
name: NAME
resources:
  - {name: a, type: kubernetes, provider: NAME-east, spec: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {v: %q}}}
  - {name: seen, type: kubernetes.read, provider: NAME-east, spec: {apiVersion: v1, kind: ConfigMap, name: "${a.metadata.name}"}}
  - {name: b, type: kubernetes, provider: NAME-east, spec: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {v: "${seen.metadata.uid}"}}}
`

func TestARunWaitsForItsCluster(t *testing.T) {
	s := newScene(t)
	s.start(fmt.Sprintf(configMaps, "1"))
	s.await(api.PhaseProgressing, api.ReasonProviderNotReady)
	east := s.cluster()
	s.await(api.PhaseReady, "")
	assert.Equal(t, map[string]string{"a": "1", "b": "uid-a"}, east.values())
}

func TestAnApplierCarriesOutDesires(t *testing.T) {
	s := newScene(t)
	east := s.cluster()
	// A mirror of this size is kept in chunks, which the applier removes when it shrinks.
	for _, value := range []string{noise(16 << 10), rand.Text()} {
		requirePhase(t, api.PhaseReady, s.apply(fmt.Sprintf(configMaps, value)))
		assert.Equal(t, map[string]string{"a": value, "b": "uid-a"}, east.values())
	}
	desires, err := viewer.Desires(s.ctx, s.name+"-east")
	require.NoError(t, err)
	assert.Len(t, desires, 5, "two applies, each with its read, and a read")

	requirePhase(t, api.PhaseDeleted, s.delete())
	assert.Empty(t, east.values())
	desires, err = viewer.Desires(s.ctx, s.name+"-east")
	require.NoError(t, err)
	assert.Empty(t, desires)
}
