package applier

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/internal/driver/kube/desire"
)

// scope is what one informer watches.
type scope struct {
	resource
	name, labels string
}

// watches runs the informers that slots need, and only those.
//
// An informer keeps nothing but names and versions. It says when to look, and a
// pass then asks the server, so a cache that lags or has not synced can never
// put a stale object in a mirror or confirm a deletion. The one exception is the
// end of a Job, which is final, and which the server may have removed by then.
type watches struct {
	ctx    context.Context
	client *cluster
	log    *slog.Logger
	notify func(desire.ID)
	wg     sync.WaitGroup

	mu        sync.Mutex
	informers map[scope]*informer
	following map[desire.ID]interest
	// ended holds the last Job of each slot that was seen to end, with only its UID and status.
	ended map[desire.ID]*unstructured.Unstructured
	// narrow holds the kinds that may not be watched across the cluster.
	narrow map[schema.GroupVersionResource]bool
}

// interest is a slot's part of a scope: the object with one cache key, or with an empty key all.
type interest struct {
	scope scope
	key   string
}

type informer struct {
	cache.SharedInformer
	stop      context.CancelFunc
	followers map[string]map[desire.ID]bool
}

func newWatches(ctx context.Context, client *cluster, log *slog.Logger, notify func(desire.ID)) *watches {
	return &watches{
		ctx: ctx, client: client, log: log, notify: notify,
		informers: map[scope]*informer{}, following: map[desire.ID]interest{},
		ended: map[desire.ID]*unstructured.Unstructured{}, narrow: map[schema.GroupVersionResource]bool{},
	}
}

// wait returns once the context has ended and every informer has stopped.
func (w *watches) wait() { w.wg.Wait() }

// followOwned follows one of Cairn's own objects, on an informer that all of its kind share.
func (w *watches) followOwned(id desire.ID, res resource, name string) {
	key := cache.NewObjectName(res.namespace, name).String()
	w.mu.Lock()
	if !w.narrow[res.gvr] {
		res.namespace = metav1.NamespaceAll
	}
	w.mu.Unlock()
	w.follow(id, scope{resource: res, labels: managedSelector}, key)
}

// follow has the slot notified of changes in a scope, in place of what it followed before.
func (w *watches) follow(id desire.ID, s scope, key string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.following[id] == (interest{s, key}) {
		return
	}
	w.drop(id)
	inf := w.informers[s]
	if inf == nil {
		inf = w.start(s)
		w.informers[s] = inf
	}
	inf.followers[key] = lists.OrEmpty(inf.followers[key])
	inf.followers[key][id], w.following[id] = true, interest{s, key}
}

func (w *watches) unfollow(id desire.ID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drop(id)
}

// drop stops an informer with its last follower. The caller holds mu.
func (w *watches) drop(id desire.ID) {
	in, ok := w.following[id]
	if !ok {
		return
	}
	delete(w.following, id)
	delete(w.ended, id)
	inf := w.informers[in.scope]
	delete(inf.followers[in.key], id)
	if len(inf.followers[in.key]) == 0 {
		delete(inf.followers, in.key)
	}
	if len(inf.followers) == 0 {
		inf.stop()
		delete(w.informers, in.scope)
	}
}

// agree reports whether what the slot follows is known to be at the version seen.
func (w *watches) agree(id desire.ID, seen string) bool {
	w.mu.Lock()
	in, ok := w.following[id]
	inf := w.informers[in.scope]
	w.mu.Unlock()
	if !ok {
		return true
	}
	if !inf.HasSynced() {
		return false
	}
	var cached []any
	if in.key == "" {
		cached = inf.GetStore().List()
	} else if object, exists, _ := inf.GetStore().GetByKey(in.key); exists {
		cached = []any{object}
	}
	objects := make([]*metav1.PartialObjectMetadata, len(cached))
	for i, object := range cached {
		objects[i], _ = object.(*metav1.PartialObjectMetadata)
	}
	return versionOf(objects...) == seen
}

func (w *watches) start(s scope) *informer {
	ctx, stop := context.WithCancel(w.ctx)
	inf := &informer{SharedInformer: w.newInformer(s), stop: stop, followers: map[string]map[desire.ID]bool{}}
	changed := func(object any) {
		if key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(object); err == nil {
			w.tell(inf, key, "")
		}
	}
	// These fail only on an informer that has been started.
	_ = inf.SetTransform(func(object any) (any, error) {
		if job, ok := object.(*unstructured.Unstructured); ok {
			w.noteEnd(inf, job)
		}
		return nameAndVersion(object)
	})
	_ = inf.SetWatchErrorHandlerWithContext(func(_ context.Context, _ *cache.Reflector, err error) { w.failed(s, inf, err) })
	_, _ = inf.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(_, object any) { changed(object) },
	})
	w.wg.Go(func() { inf.RunWithContext(ctx) })
	w.wg.Go(func() {
		select {
		case <-inf.HasSyncedChecker().Done():
			w.tell(inf) // an object that went before the first list leaves no event
		case <-ctx.Done():
		}
	})
	return inf
}

// newInformer watches whole objects for Jobs, and metadata for all else.
func (w *watches) newInformer(s scope) cache.SharedInformer {
	if s.gvr.GroupResource() == jobs {
		return cache.NewSharedInformer(listWatch(s, w.client.client(s.resource)), &unstructured.Unstructured{}, 0)
	}
	return cache.NewSharedInformer(listWatch(s, w.client.metadata.Resource(s.gvr).Namespace(s.namespace)), &metav1.PartialObjectMetadata{}, 0)
}

type lister[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func listWatch[L runtime.Object](s scope, client lister[L]) *cache.ListWatch {
	narrowed := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector = s.labels
		if s.name != "" {
			options.FieldSelector = fields.OneTermEqualSelector("metadata.name", s.name).String()
		}
		return options
	}
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, narrowed(options))
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return client.Watch(ctx, narrowed(options))
		},
	}
}

func nameAndVersion(object any) (any, error) {
	o, ok := object.(metav1.Object)
	if !ok {
		return object, nil
	}
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: o.GetNamespace(), Name: o.GetName(), UID: o.GetUID(), ResourceVersion: o.GetResourceVersion(),
	}}, nil
}

func (w *watches) noteEnd(inf *informer, job *unstructured.Unstructured) {
	if health := jobHealth(job); !health.Ready && !health.Failed {
		return
	}
	end := &unstructured.Unstructured{Object: map[string]any{"status": job.Object["status"]}}
	end.SetUID(job.GetUID())
	w.mu.Lock()
	defer w.mu.Unlock()
	for id := range inf.followers[cache.MetaObjectToName(job).String()] {
		w.ended[id] = end
	}
}

// endedJob returns the last of the slot's Jobs that was seen to end, or nil.
func (w *watches) endedJob(id desire.ID) *unstructured.Unstructured {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ended[id]
}

// tell notifies the followers of the given keys, or with none all of them.
func (w *watches) tell(inf *informer, keys ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if keys == nil {
		keys = slices.Collect(maps.Keys(inf.followers))
	}
	for _, key := range keys {
		for id := range inf.followers[key] {
			w.notify(id)
		}
	}
}

// failed deals with the one error that an informer does not mend by trying again.
func (w *watches) failed(s scope, inf *informer, err error) {
	if !apierrors.IsForbidden(err) {
		return
	}
	w.mu.Lock()
	first := s.namespace == metav1.NamespaceAll && s.labels == managedSelector && !w.narrow[s.gvr]
	w.narrow[s.gvr] = w.narrow[s.gvr] || first
	w.mu.Unlock()
	if first {
		w.tell(inf) // each follower's next pass moves it to its own namespace
		return
	}
	w.log.WarnContext(w.ctx, "may not list and watch: changes are noticed only at each resync", "resource", s.gvr.GroupResource().String())
}
