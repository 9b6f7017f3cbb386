// Package kourai_examples records calls and replays them. It is written for any version of Go.
package kourai_examples

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"sort"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"
)

const (
	mostValues  = 1000
	mostDepth   = 16
	longestText = 20000
)

// value is the form that proof/examples/values.py explains.
type value struct {
	Kind     string      `json:"kind"`
	Plain    interface{} `json:"plain"`
	Name     string      `json:"name,omitempty"`
	Keys     []string    `json:"keys,omitempty"`
	Items    []value     `json:"items,omitempty"`
	IsSimple bool        `json:"is_simple"`
	HeldType string      `json:"held_type,omitempty"`
	Private  *value      `json:"private,omitempty"`
}

// The types of these packages say all that they hold in their String method.
var printable = map[string]bool{"time": true, "math/big": true, "bytes": true, "strings": true}

// A describer that stores keeps all that it takes to build a value again.
// Any other keeps what a caller can see.
type describer struct {
	stores bool
	hasCut bool
	count  int
	seen   map[uintptr]bool
}

func plain(kind string, content interface{}) value {
	return value{Kind: kind, Plain: content, IsSimple: true}
}

func (d *describer) cut() value {
	d.hasCut = true
	return plain("cut", nil)
}

func (d *describer) describe(v reflect.Value, depth int) value {
	d.count++
	if d.count > mostValues || depth > mostDepth {
		return d.cut()
	}
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		return value{Kind: "bool", Plain: v.Bool(), Name: "bool", IsSimple: true}
	case reflect.Int <= kind && kind <= reflect.Int64:
		return d.integer(v, strconv.FormatInt(v.Int(), 10))
	case reflect.Uint <= kind && kind <= reflect.Uint64:
		return d.integer(v, strconv.FormatUint(v.Uint(), 10))
	case kind == reflect.Float32 || kind == reflect.Float64:
		return float(v)
	case kind == reflect.String:
		return d.text(v.String(), utf8.ValidString(v.String()))
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		return d.text(string(v.Bytes()), false)
	case kind == reflect.Slice || kind == reflect.Array:
		return d.list(v, depth)
	case kind == reflect.Map:
		return d.dict(v, depth)
	case kind == reflect.Struct:
		return d.object(v, depth)
	case kind == reflect.Uintptr || kind == reflect.Complex64 || kind == reflect.Complex128:
		return d.cut()
	case v.IsNil():
		return value{Kind: "none", Name: "nil", IsSimple: true}
	case kind == reflect.Interface:
		return d.held(v, depth)
	case kind == reflect.Ptr && !d.isShared(v):
		return d.describe(v.Elem(), depth+1)
	}
	return d.cut()
}

// isShared says whether a stored value has two ways to one thing, which a copy would lose.
func (d *describer) isShared(v reflect.Value) bool {
	if !d.stores || v.IsNil() {
		return false
	}
	was := d.seen[v.Pointer()]
	d.seen[v.Pointer()] = true
	return was
}

func (d *describer) integer(v reflect.Value, digits string) value {
	// A small number of a named type is most likely one of its constants, so it is not varied.
	if d.stores && v.Type().PkgPath() != "" && len(digits) <= 2 {
		return plain("other", digits)
	}
	return value{Kind: "int", Plain: json.Number(digits), Name: v.Kind().String(), IsSimple: true}
}

func float(v reflect.Value) value {
	digits := strconv.FormatFloat(v.Float(), 'e', -1, v.Type().Bits())
	if math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0) {
		return plain("other", digits)
	}
	return value{Kind: "float", Plain: json.Number(digits), Name: v.Kind().String(), IsSimple: true}
}

func (d *describer) text(content string, isText bool) value {
	if len(content) > longestText {
		return d.cut()
	}
	if isText {
		return plain("str", content)
	}
	letters := make([]rune, len(content))
	for index := range letters {
		letters[index] = rune(content[index])
	}
	return plain("bytes", string(letters))
}

func (d *describer) list(v reflect.Value, depth int) value {
	if v.Len() > mostValues {
		return d.cut()
	}
	found := plain("list", nil)
	if d.stores && v.Kind() == reflect.Slice && v.IsNil() {
		found.Name = "nil"
	}
	for index := 0; index < v.Len(); index++ {
		found.Items = append(found.Items, d.describe(v.Index(index), depth+1))
	}
	return found
}

func (d *describer) dict(v reflect.Value, depth int) value {
	if v.Len() > mostValues || d.isShared(v) {
		return d.cut()
	}
	found := plain("dict", nil)
	if d.stores && v.IsNil() {
		found.Name = "nil"
	}
	items := map[string]reflect.Value{}
	for _, key := range v.MapKeys() {
		var text string
		switch kind := key.Kind(); {
		case kind == reflect.String:
			text = strconv.Quote(key.String())
		case reflect.Int <= kind && kind <= reflect.Int64:
			text = strconv.FormatInt(key.Int(), 10)
		case reflect.Uint <= kind && kind <= reflect.Uint64:
			text = strconv.FormatUint(key.Uint(), 10)
		default:
			return d.cut()
		}
		items[text] = v.MapIndex(key)
		found.Keys = append(found.Keys, text)
	}
	sort.Strings(found.Keys)
	for _, key := range found.Keys {
		found.Items = append(found.Items, d.describe(items[key], depth+1))
	}
	return found
}

func (d *describer) object(original reflect.Value, depth int) value {
	v := reflect.New(original.Type()).Elem()
	v.Set(original)
	if moment, isTime := v.Interface().(time.Time); isTime {
		return plain("other", moment.Format(time.RFC3339Nano))
	}
	found := value{Kind: "object", Name: v.Type().Name(), IsSimple: true}
	if text, ok := v.Addr().Interface().(fmt.Stringer); ok && printable[v.Type().PkgPath()] {
		found = d.text(text.String(), utf8.ValidString(text.String()))
		if !d.stores {
			return found
		}
		found.Kind = "other"
	}
	private := plain("object", nil)
	for index := 0; index < v.NumField(); index++ {
		holder := &found
		if v.Type().Field(index).PkgPath != "" {
			holder = &private
			found.IsSimple = false
		}
		if holder == &found || d.stores {
			holder.Keys = append(holder.Keys, v.Type().Field(index).Name)
			holder.Items = append(holder.Items, d.describe(field(v, index), depth+1))
		}
	}
	if private.Keys != nil {
		found.Private = &private
	}
	return found
}

// held describes what an interface holds. Behind methods, that is no concern of a caller's.
func (d *describer) held(v reflect.Value, depth int) value {
	inner := v.Elem()
	if !d.stores {
		isPrintable := inner.Kind() == reflect.Ptr && printable[inner.Type().Elem().PkgPath()]
		if v.NumMethod() > 0 && !(isPrintable && depth == 0) {
			return d.cut()
		}
		return d.describe(inner, depth+1)
	}
	var found value
	if reader, ok := inner.Interface().(*strings.Reader); ok && reader != nil {
		whole := reflect.ValueOf(reader).Elem().FieldByName("s").String()
		rest := whole[len(whole)-reader.Len():]
		found = d.text(rest, utf8.ValidString(rest))
	} else if found = d.describe(inner, depth+1); found.HeldType != "" {
		return d.cut()
	}
	found.HeldType = inner.Type().String()
	return found
}

// field gives a field of a struct to read and to set, whether or not it is exported.
func field(object reflect.Value, index int) reflect.Value {
	found := object.Field(index)
	return reflect.NewAt(found.Type(), unsafe.Pointer(found.UnsafeAddr())).Elem()
}
