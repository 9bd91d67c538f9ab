package console

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/client"
)

// module is a registered Module as those who would use it see it.
type module struct {
	Name        string    `json:"name"`
	Description string    `json:"description"`
	Generation  int64     `json:"generation"`
	UpdatedAt   time.Time `json:"updatedAt"`
	Inputs      []input   `json:"inputs"`
	Resources   []part    `json:"resources"`
	Outputs     []string  `json:"outputs,omitempty"`
}

// part is one of a module's resources.
type part struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func (s *server) listModules(r *http.Request) (snapshot[[]module], error) {
	return s.modules.get(r.Context(), s.source, question[[]module]{
		read: func(ctx context.Context, c *client.Client) ([]module, error) {
			return registered(ctx, c, api.KindModule, newModule)
		},
	})
}

func newModule(r api.Registration) module {
	doc := r.Document.Module
	m := module{
		Name: r.Name, Description: doc.Description, Generation: r.Generation, UpdatedAt: r.UpdatedAt,
		Inputs: inputsOf(doc.Parameters, &api.Run{}), Resources: []part{}, Outputs: slices.Sorted(maps.Keys(doc.Outputs)),
	}
	for _, declared := range doc.Resources {
		m.Resources = append(m.Resources, part{Name: declared.Name, Type: cmp.Or(declared.Type, declared.Module, "manifests")})
	}
	return m
}
