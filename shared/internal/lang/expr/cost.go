package expr

import (
	"regexp"
	"regexp/syntax"
	"strings"

	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"github.com/cairn/cairn/internal/lists"
	"github.com/cairn/cairn/shared/api"
)

// meteredCall pays for a call before making it. Left to itself cel-go charges
// afterwards, when one replace or join may already have taken gigabytes, and
// prices an unchecked call at 1 whatever its arguments.
type meteredCall struct {
	interpreter.InterpretableCall
	args  []interpreter.InterpretableV2
	apply func(args []ref.Val) ref.Val
}

func (c *meteredCall) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, c.Exec)
}

func (c *meteredCall) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	args := make([]ref.Val, len(c.args))
	for i, arg := range c.args {
		args[i] = arg.Exec(frame)
		if types.IsUnknownOrError(args[i]) {
			return args[i]
		}
	}
	// Past the limit this panics, and cel-go's Eval turns that into an error.
	frame.CostTracker().EvalVarArgs(frame, c.ID(), c, args, nil)
	return c.apply(args)
}

func invoker(name string, impl *functions.Overload) func([]ref.Val) ref.Val {
	return func(args []ref.Val) ref.Val {
		switch {
		case len(args) > 0 && impl.OperandTrait != 0 && !args[0].Type().HasTrait(impl.OperandTrait):
		case len(args) == 1 && impl.Unary != nil:
			return named(impl.Unary(args[0]), name, args)
		case len(args) == 2 && impl.Binary != nil:
			return named(impl.Binary(args[0], args[1]), name, args)
		case impl.Function != nil:
			return named(impl.Function(args...), name, args)
		}
		return misapplied(name, args)
	}
}

// named replaces CEL's bare "no such overload" with the call that it means.
func named(result ref.Val, name string, args []ref.Val) ref.Val {
	if err, ok := result.(*types.Err); ok && strings.HasPrefix(err.Error(), "no such overload") {
		return misapplied(name, args)
	}
	return result
}

func misapplied(name string, args []ref.Val) ref.Val {
	kinds := lists.Map(args, func(arg ref.Val) string { return arg.Type().TypeName() })
	return types.WrapErr(safeErrorf("%s does not apply to (%s)", strings.Trim(name, "_@"), strings.Join(kinds, ", ")))
}

// prices is CEL's cost model, by function name and arguments alone: 1 for a
// call, 1 for each element that it visits or makes, and 1 for ten bytes of text.
type prices struct{ scope Scope }

const bytesPerCost = 10

// slowCallWork is what it takes to set up a parser, compile a pattern or load a time zone.
const slowCallWork = 60

func (p prices) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	inZone := len(args) == 2 && strings.HasPrefix(function, "get")
	if inZone || function == "matches" || strings.HasPrefix(function, "yaml.") {
		p.scope.Spend(slowCallWork)
	}
	total := uint64(1)
	if len(args) > 0 {
		total = cost.SafeAdd(total, price(function, args))
	}
	return &total
}

func price(function string, args []ref.Val) uint64 {
	first, last := args[0], args[len(args)-1]
	switch function {
	case "type", "dyn", "optional.of", "optional.ofNonZeroValue", "value", "hasValue", "first", "last":
		return 0
	case "size", fnAccess:
		return textCost(last)
	case fnRange:
		return cost.SafeMultiply(length(first), count(last))
	case operators.Add:
		if _, inPlace := first.(traits.MutableLister); inPlace {
			return length(last)
		}
	case operators.Equals, operators.NotEquals:
		if length(first) != length(last) {
			return 0
		}
		return weight(first) - 1
	case operators.In:
		if _, isList := last.(traits.Lister); isList {
			return cost.SafeMultiply(max(1, length(last)), weight(first))
		}
		return textCost(first)
	case "lists.range":
		return count(first)
	case "distinct", "hasOnly", "hasAny", "hasAll", "hasExactly":
		return cost.SafeMultiply(weight(first), max(1, length(last)))
	case "sort", "@sortByAssociatedKeys":
		return 4 * weight(last)
	case "flatten", "json.encode", "math.@min", "math.@max":
		return weight(first)
	case "yaml.encode":
		return 20 * weight(first)
	}
	return textPrice(function, args)
}

// textPrice covers the functions on strings, and is the default for the rest.
func textPrice(function string, args []ref.Val) uint64 {
	var total uint64
	for _, arg := range args {
		if _, isList := arg.(traits.Lister); isList {
			total += length(arg)
		}
		total += textCost(arg)
	}
	return cost.SafeAdd(total, surcharge(function, args))
}

// surcharge is what a call on strings costs beyond reading its arguments.
func surcharge(function string, args []ref.Val) uint64 {
	text := func(i int) string {
		s, _ := args[min(i, len(args)-1)].(types.String)
		return string(s)
	}
	switch function {
	case "replace":
		return cost.SafeMultiply(uint64(strings.Count(text(0), text(1))), uint64(len(text(2)))) / bytesPerCost
	case "split":
		return uint64(strings.Count(text(0), text(1)))
	case "join":
		return weight(args[0]) + cost.SafeMultiply(length(args[0]), uint64(len(text(1))))/bytesPerCost
	case "format":
		// One clause can print 300 digits of a float and 100 more of precision.
		return weight(args[len(args)-1]) + 10*uint64(strings.Count(text(0), "%"))
	case "indexOf", "lastIndexOf":
		return cost.SafeMultiply(textCost(args[0]), uint64(len(text(1)))/bytesPerCost)
	case "matches":
		size := regexpSize(text(1))
		return cost.SafeAdd(size, cost.SafeMultiply(textCost(args[0]), size/4+1))
	case "json.parse":
		return uint64(len(text(0)))
	case "yaml.parse":
		return cost.SafeMultiply(2*uint64(len(text(0))), aliasGrowth(text(0)))
	}
	return 0
}

// regexpSize is about the number of instructions that a pattern compiles to.
func regexpSize(pattern string) uint64 {
	const longest = 10_000
	if len(pattern) > longest {
		return api.MaxExpressionCost
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return uint64(len(pattern))
	}
	var size func(re *syntax.Regexp) uint64
	size = func(re *syntax.Regexp) uint64 {
		total := 1 + uint64(len(re.Rune))/2
		for _, sub := range re.Sub {
			total += size(sub)
		}
		return total * uint64(max(1, re.Min, re.Max))
	}
	return uint64(len(pattern)) + size(tree)
}

var yamlAnchor = regexp.MustCompile(`&[\w-]+`)

// aliasGrowth bounds how many times its own size a YAML text can expand to.
func aliasGrowth(text string) uint64 {
	growth := uint64(1)
	for i, anchor := range yamlAnchor.FindAllString(text, 101) {
		if i == 100 {
			return api.MaxExpressionCost
		}
		growth = cost.SafeMultiply(growth, 1+uint64(strings.Count(text, "*"+anchor[1:])))
	}
	return growth
}

// weight is the cost of visiting all of v. It stops counting past the limit,
// since a small expression can nest one list in another a billion times over.
func weight(v ref.Val) uint64 {
	var total uint64
	var visit func(v ref.Val)
	visit = func(v ref.Val) {
		total += 1 + textCost(v)
		if opt, ok := v.(*types.Optional); ok && opt.HasValue() {
			visit(opt.GetValue())
		}
		for e := range elements(v) {
			if total > api.MaxExpressionCost {
				return
			}
			visit(e)
			if fields, ok := v.(traits.Mapper); ok {
				visit(fields.Get(e))
			}
		}
	}
	visit(v)
	return total
}

func textCost(v ref.Val) uint64 {
	switch v.(type) {
	case types.String, types.Bytes:
		return length(v) / bytesPerCost
	}
	return 0
}

// length counts the bytes of text, or the elements of a list or a map.
func length(v ref.Val) uint64 {
	switch v := v.(type) {
	case types.String:
		return uint64(len(v))
	case traits.Sizer:
		return count(v.Size())
	}
	return 0
}

func count(v ref.Val) uint64 {
	n, _ := v.(types.Int)
	return uint64(max(0, n))
}
