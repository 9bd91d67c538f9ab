package servertest

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/keyutil"
)

const kubeconfigFormat = `apiVersion: v1
kind: Config
current-context: test
clusters:
  - name: test
    cluster: {server: %q, certificate-authority: %q}
users:
  - name: admin
    user: {token: %q}
contexts:
  - name: test
    context: {cluster: test, user: admin, namespace: default}
`

// Kubernetes starts an empty cluster and returns the path of its
// administrator's kubeconfig.
//
// Namespaces finish deleting and owned objects are collected, but there are no
// nodes and no other controllers: a test writes a workload's status itself.
func Kubernetes(tb testing.TB) (kubeconfig string) {
	tb.Helper()
	dir, address, token := tb.TempDir(), freeAddress(tb), rand.Text()
	server, certificate := "https://"+address, filepath.Join(dir, "apiserver.crt")
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	require.NoError(tb, err)
	key := writeFile(tb, dir, "service-accounts.key", signingKey)

	start(tb, nil, Tool(tb, "kubernetes", "kube-apiserver"),
		"--etcd-servers="+etcd(tb),
		"--bind-address="+localhost,
		"--advertise-address="+localhost,
		"--secure-port="+portOf(address),
		"--endpoint-reconciler-type=none",
		"--cert-dir="+dir,
		"--token-auth-file="+writeFile(tb, dir, "tokens.csv", []byte(token+",admin,admin,system:masters\n")),
		"--authorization-mode=RBAC",
		"--service-account-key-file="+key,
		"--service-account-signing-key-file="+key,
		"--service-account-issuer="+server,
		"--service-cluster-ip-range=10.0.0.0/24",
		"--disable-admission-plugins=ServiceAccount",
	).await(tb, func(ctx context.Context) error { return clusterReady(ctx, server, certificate, token) })

	kubeconfig = writeFile(tb, dir, "kubeconfig", fmt.Appendf(nil, kubeconfigFormat, server, certificate, token))
	start(tb, nil, Tool(tb, "kubernetes", "kube-controller-manager"),
		"--kubeconfig="+kubeconfig,
		"--secure-port=0",
		"--leader-elect=false",
		"--controllers=namespace-controller,garbage-collector-controller",
	)
	return kubeconfig
}

func etcd(tb testing.TB) (url string) {
	tb.Helper()
	address := freeAddress(tb)
	client, peer := "http://"+address, "http://"+freeAddress(tb)
	start(tb, nil, Tool(tb, "kubernetes", "etcd"),
		"--unsafe-no-fsync",
		"--listen-client-urls="+client,
		"--advertise-client-urls="+client,
		"--listen-peer-urls="+peer,
		"--initial-advertise-peer-urls="+peer,
		"--initial-cluster=default="+peer,
	).await(tb, listening(address))
	return client
}

// clusterReady also asks for the default namespace, which can appear after
// the server calls itself ready.
func clusterReady(ctx context.Context, server, certificateFile, token string) error {
	certificate, err := os.ReadFile(certificateFile)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	client := &http.Client{Transport: &http.Transport{
		TLSClientConfig:   &tls.Config{RootCAs: roots},
		DisableKeepAlives: true,
	}}
	for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, server+path, http.NoBody)
		if err != nil {
			return err
		}
		req.Header.Set("Authorization", "Bearer "+token)
		if err := expectOK(client, req); err != nil {
			return err
		}
	}
	return nil
}
