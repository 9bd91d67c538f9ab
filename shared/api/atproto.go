package api

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

// What became of an AT Protocol record.
const (
	ReasonCreated      Reason = "Created"
	ReasonRepaired     Reason = "Repaired"
	ReasonInSync       Reason = "InSync"
	ReasonSwapMismatch Reason = "SwapMismatch"
	ReasonRepoGone     Reason = "RepoGone"
)

// RecordSpec is the spec of a resource of TypeATProto.
type RecordSpec struct {
	Collection string
	// RKey is empty when Cairn is to choose one.
	RKey string
	// Record always has a $type.
	Record Object
	// SwapCID, if set, is the only version that Cairn may overwrite besides its own.
	SwapCID string
}

var (
	nsidSyntax = regexp.MustCompile(`^[a-zA-Z]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?(\.[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?)+\.[a-zA-Z][a-zA-Z0-9]{0,62}$`)
	rkeySyntax = regexp.MustCompile(`^[a-zA-Z0-9_~.:-]{0,512}$`)
	cidSyntax  = regexp.MustCompile(`^[a-zA-Z0-9+=]{0,256}$`)
)

// ParseRecordSpec reads a rendered spec. Its errors name fields and never quote values.
func ParseRecordSpec(spec Object) (RecordSpec, error) {
	var s RecordSpec
	texts := map[string]*string{"collection": &s.Collection, "rkey": &s.RKey, "swapCid": &s.SwapCID}
	for _, field := range slices.Sorted(maps.Keys(spec)) {
		text, isText := spec[field].(string)
		switch target, known := texts[field]; {
		case field == "record":
		case !known:
			return s, fmt.Errorf("spec.%s: unknown field; want collection, rkey, record or swapCid", field)
		case !isText && spec[field] != nil:
			return s, fmt.Errorf("spec.%s: want a string", field)
		default:
			*target = text
		}
	}
	record, isObject := spec["record"].(map[string]any)
	switch {
	case !nsidSyntax.MatchString(s.Collection):
		return s, errors.New("spec.collection: want a collection's NSID, such as example.blog.post")
	case !rkeySyntax.MatchString(s.RKey) || s.RKey == "." || s.RKey == "..":
		return s, errors.New("spec.rkey: want up to 512 letters, digits and _~.:- (but not . or ..)")
	case !cidSyntax.MatchString(s.SwapCID):
		return s, errors.New("spec.swapCid: want a CID")
	case !isObject:
		return s, errors.New("spec.record: want an object")
	}
	s.Record = Object{"$type": s.Collection}
	maps.Copy(s.Record, record)
	return s, checkRecordNumbers("spec.record", record)
}

// checkRecordNumbers holds a value to the protocol's data model.
func checkRecordNumbers(path string, v any) error {
	const maxExact = 1<<53 - 1
	switch v := v.(type) {
	case float64:
		return fmt.Errorf("%s: a record cannot hold a float; write it as a string or an integer", path)
	case int64:
		if v > maxExact || v < -maxExact {
			return fmt.Errorf("%s: a record cannot hold an integer of more than 53 bits; write it as a string", path)
		}
	case []any:
		for i, e := range v {
			if err := checkRecordNumbers(fmt.Sprintf("%s[%d]", path, i), e); err != nil {
				return err
			}
		}
	case map[string]any:
		for _, k := range slices.Sorted(maps.Keys(v)) {
			if err := checkRecordNumbers(path+"."+k, v[k]); err != nil {
				return err
			}
		}
	}
	return nil
}
