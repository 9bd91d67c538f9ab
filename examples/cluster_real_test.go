//go:build real

package examples_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/cairn/cairn/localstack/servertest"
)

// startCluster exports a new cluster's kubeconfig as a variable of the reader's shell, which gets kubectl too.
func (r *reader) startCluster(variable string) (kubeconfig string) {
	r.t.Helper()
	kubeconfig = servertest.Kubernetes(r.t)
	r.Run(fmt.Sprintf(`export %s='%s' KUBECACHEDIR='%s' PATH='%s':"$PATH"`,
		variable, kubeconfig, r.t.TempDir(), filepath.Dir(servertest.Tool(r.t, "kubernetes", "kubectl"))))
	return kubeconfig
}

// kubectl returns kubectl's standard output alone, whatever runs in the background.
func (r *reader) kubectl(args string) string {
	r.t.Helper()
	r.Run("answer=$(kubectl " + args + ")")
	return r.Getenv("answer")
}

// rollOut plays the Deployment controller, since the cluster runs no pods.
func rollOut(t *testing.T, kubeconfig, namespace string) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	require.NoError(t, err)
	deployments := dynamic.NewForConfigOrDie(config).
		Resource(schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}).Namespace(namespace)
	changes, err := deployments.Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0"})
	require.NoError(t, err)
	repeat(t, func() {
		change := <-changes.ResultChan()
		d, ok := change.Object.(*unstructured.Unstructured)
		if !ok {
			assert.Error(t, t.Context().Err(), "the watch ended early: %v", change.Object)
			<-t.Context().Done()
			return
		}
		n, _, _ := unstructured.NestedInt64(d.Object, "spec", "replicas")
		d.Object["status"] = map[string]any{
			"observedGeneration": d.GetGeneration(), "replicas": n, "updatedReplicas": n, "readyReplicas": n, "availableReplicas": n,
			"conditions": []any{
				map[string]any{"type": "Available", "status": "True"},
				map[string]any{"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
			},
		}
		// The same status again is no change, and a conflict means that another change follows.
		_, _ = deployments.UpdateStatus(t.Context(), d, metav1.UpdateOptions{})
	})
}

func TestThreeTier(t *testing.T) {
	r := newReader(t, "three-tier")
	rollOut(t, r.startCluster("KUBECONFIG"), "shop")

	r.follow("Build it")
	url := r.kubectl(`get -n shop secret/database -o 'go-template={{base64decode .data.DATABASE_URL}}'`)
	password, address, _ := strings.Cut(strings.TrimPrefix(url, "postgres://app:"), "@")
	assert.Equal(t, r.output("shop", "database")+":5432/shop", address)
	assert.Regexp(t, `^[A-Z2-7]{26}$`, password)
	assert.NotContains(t, r.Run("cairn get shop -o json; cairn history shop -o json; cairn desires --provider east -o json"), password)

	r.follow("Change it")
	assert.Equal(t, "3 http://"+r.kubectl(`get -n shop service/api -o 'jsonpath={.spec.clusterIP}'`),
		r.kubectl(`get -n shop deployment/web -o 'jsonpath={.spec.replicas} {.spec.template.spec.containers[0].env[0].value}'`))

	r.follow("Take it down")
	assert.Empty(t, r.kubectl("get namespace shop --ignore-not-found"))
}

func TestCertified(t *testing.T) {
	r := newReader(t, "certified")
	r.startCluster("EAST")
	r.startCluster("WEST")
	// seen gives a cluster's release, in its ConfigMap and in its Service, and its port.
	seen := func(cluster string) string {
		return r.kubectl(`--kubeconfig "$` + cluster + `" get configmap/gateway service/gateway --ignore-not-found ` +
			`-o 'jsonpath={.items[*].data.release} {.items[*].spec.selector.release} {.items[*].spec.ports[0].port}'`)
	}
	for _, step := range []struct{ heading, east, west string }{
		{"Build it", "v1 v1 80", "v1 v1 80"},
		{"A change that one cluster refuses", "v1 v1 80", "v1 v1 80"},
		{"A change that both accept", "v2 v2 80", "v2 v2 8080"},
		{"Take it down", "", ""},
	} {
		r.follow(step.heading)
		assert.Equal(t, step.east, seen("EAST"), step.heading)
		assert.Equal(t, step.west, seen("WEST"), step.heading)
	}
}
