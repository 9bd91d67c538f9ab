package run

import (
	"fmt"
	"slices"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
	"github.com/cairn/cairn/shared/internal/driver"
	"github.com/cairn/cairn/shared/internal/lang/policy"
	"github.com/cairn/cairn/shared/internal/sys/redact"
)

// Inquiry is a plan or a read that a person wants of one resource's driver.
type Inquiry struct {
	// Request has no ID, Time or Deadline, and no ResourceID for what is yet to be made.
	Request driver.Request
	// Secrets, and the values of the outputs in Hidden, must be kept out of the answer.
	Secrets []string
	Hidden  api.Sensitive
	// Obstacle, if set, is why nobody can be asked. Request then only says who is meant.
	Obstacle string
}

func inquiryAbout(name, typ, provider, obstacle string) Inquiry {
	request := driver.Request{Provider: api.Provider{Name: provider}, Request: api.Request{Name: name, Type: typ}}
	return Inquiry{Request: request, Obstacle: obstacle}
}

// Inquiries gathers inquiries, up to a size: a small document can render to gigabytes.
type Inquiries struct {
	List []Inquiry
	size int
}

// maxInquiryBytes bounds the specs and outputs in all the inquiries of one plan or look for drift.
const maxInquiryBytes = 16 << 20

func (qs *Inquiries) add(q Inquiry) {
	r := q.Request
	qs.size += len(encode([]any{r.Spec, r.Outputs}))
	if qs.size > maxInquiryBytes && q.Obstacle == "" {
		q = inquiryAbout(r.Name, r.Type, r.Provider.Name, fmt.Sprintf("the requests are over the limit of %d MiB", maxInquiryBytes>>20))
	}
	qs.List = append(qs.List, q)
}

// Withhold has nobody asked, for the reason given.
func (qs *Inquiries) Withhold(why string) {
	for i, q := range qs.List {
		qs.List[i] = inquiryAbout(q.Request.Name, q.Request.Type, q.Request.Provider.Name, why)
	}
}

// Reads returns a read of each declared resource that could drift, parents first.
func (s *Inventory) Reads(fill func(blobs ...*Blob) error) ([]Inquiry, error) {
	readable := slices.DeleteFunc(s.Shown(), func(r *Resource) bool {
		made := r.MayExist && !r.Retained && r.Driver != "" && r.Driver != driver.Catalog && !driver.TraitsOfType(r.Type).ReadOnly
		return !made || s.Target.Declares(r.Key) == nil
	})
	var qs Inquiries
	for chunk := range slices.Chunk(readable, 16) {
		// Copies are filled in, so that what is over the limit is not held.
		copies := make([]Resource, len(chunk))
		var blobs []*Blob
		for i, r := range chunk {
			copies[i] = *r
			blobs = append(blobs, copies[i].Blobs()...)
		}
		if err := fill(blobs...); err != nil {
			return nil, err
		}
		for i := range copies {
			qs.add(s.readInquiry(&copies[i]))
		}
	}
	return qs.List, nil
}

func (f *Context) readInquiry(r *Resource) Inquiry {
	obstacle := ""
	switch provider := f.Catalog.Provider(r.Provider); {
	case provider == nil:
		obstacle = "provider " + r.Provider + " is not registered"
	case r.traits().Reports && !provider.Can(api.CapabilityRead):
		obstacle = "provider " + r.Provider + " does not list read in supports"
	case !r.Succeeded && r.Op.Open:
		obstacle = "an operation is in flight"
	case !r.Succeeded:
		obstacle = "its last operation has not succeeded"
	}
	q := inquiryAbout(r.Name, r.Type, r.Provider, obstacle)
	if obstacle == "" {
		q.Request = f.readRequest(r)
		q.Secrets, q.Hidden = f.Catalog.Sensitive(*r)
	}
	return q
}

// Inquire has the preview gather a plan request for each change whose provider
// takes any. registered is the catalog without what the plan takes as applied.
func (p *Preview) Inquire(registered *Catalog) *Inquiries {
	qs, earlier := &Inquiries{}, p.Review
	p.Review = func(c Planned) bool {
		proceed := earlier == nil || earlier(c)
		if q, asks := p.planInquiry(c, registered); asks {
			qs.add(q)
		}
		return proceed
	}
	return qs
}

func (p *Preview) planInquiry(c Planned, registered *Catalog) (Inquiry, bool) {
	applies := c.Node != nil && c.Action != api.ActionUnchanged && c.Verdict.Outcome == policy.Approve
	if provider := p.Catalog.Provider(c.Provider); !applies || provider == nil || !provider.Can(api.CapabilityPlan) {
		return Inquiry{}, false
	}
	provider := registered.Provider(c.Provider)
	if provider == nil || !provider.Can(api.CapabilityPlan) {
		return inquiryAbout(c.Name, c.Type, c.Provider, "provider "+c.Provider+" can be asked only once it is applied"), true
	}
	if c.Action == api.ActionImport && c.Rendered.Import == "" {
		return inquiryAbout(c.Name, c.Type, c.Provider, "the id to import is known only after apply"), true
	}
	q := inquiryAbout(c.Name, c.Type, c.Provider, "")
	r := &Resource{Physical: Physical{Provider: c.Provider}}
	if c.Action == api.ActionChange && p.Filled(c.Resource.Blobs()...) {
		r = c.Resource
		q.Request = p.readRequest(r)
	}
	if c.Action == api.ActionImport {
		q.Request.Import = c.Rendered.Import
	}
	q.Secrets, q.Hidden = p.Catalog.Sensitive(*r)
	q.Secrets, q.Hidden = append(q.Secrets, c.Rendered.Secrets...), q.Hidden.Union(c.Node.Sensitive)
	request := &q.Request
	request.Verb, request.Provider, request.Run, request.Name = driver.Plan, *provider, p.Target.Run.Name, c.Name
	request.Spec, request.Protect = lists.OrEmpty(c.Verdict.Spec), c.Node.DeletionPolicy == api.Protect
	for _, path := range c.Rendered.UnknownPaths {
		request.Unknown = append(request.Unknown, path)
	}
	// A field named like a sensitive output is that output, or what it is made from.
	for _, name := range q.Hidden.Names {
		q.Secrets = redact.AppendScalars(q.Secrets, request.Spec[name])
	}
	return q, true
}
