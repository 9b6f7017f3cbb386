package kourai_examples

import (
	"bytes"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// builder holds the types that an interface may be given, by name.
// Its methods panic where a value does not fit a type.
type builder map[string]reflect.Type

func newBuilder() builder {
	found := builder{}
	for _, each := range []interface{}{
		false, "", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0),
		uint32(0), uint64(0), float32(0), 0.0, []interface{}{}, map[string]interface{}{},
		time.Time{}, time.Second, bytes.Buffer{}, bytes.Reader{},
	} {
		found[reflect.TypeOf(each).String()] = reflect.TypeOf(each)
	}
	return found
}

func (b builder) typeNamed(name string) reflect.Type {
	switch {
	case b[name] != nil:
		return b[name]
	case strings.HasPrefix(name, "*"):
		return reflect.PtrTo(b.typeNamed(name[1:]))
	case strings.HasPrefix(name, "[]"):
		return reflect.SliceOf(b.typeNamed(name[2:]))
	case strings.HasPrefix(name, "map[string]"):
		return reflect.MapOf(b["string"], b.typeNamed(name[len("map[string]"):]))
	}
	panic("unknown type")
}

func (b builder) build(from value, of reflect.Type) reflect.Value {
	v := reflect.New(of).Elem()
	text := fmt.Sprint(from.Plain)
	switch kind := of.Kind(); {
	case kind == reflect.Interface && from.HeldType == "*strings.Reader":
		v.Set(reflect.ValueOf(strings.NewReader(textOf(from))))
	case kind == reflect.Interface && from.HeldType != "":
		v.Set(b.build(from, b.typeNamed(from.HeldType)))
	case from.Kind == "none":
		require(v.IsNil())
	case kind == reflect.Ptr:
		v.Set(b.build(from, of.Elem()).Addr())
	case kind == reflect.Bool:
		v.SetBool(from.Plain.(bool))
	case reflect.Int <= kind && kind <= reflect.Int64:
		number, err := strconv.ParseInt(text, 10, of.Bits())
		require(err == nil)
		v.SetInt(number)
	case reflect.Uint <= kind && kind <= reflect.Uint64:
		number, err := strconv.ParseUint(text, 10, of.Bits())
		require(err == nil)
		v.SetUint(number)
	case kind == reflect.Float32 || kind == reflect.Float64:
		number, err := strconv.ParseFloat(text, of.Bits())
		require(err == nil)
		v.SetFloat(number)
	case kind == reflect.String:
		v.SetString(textOf(from))
	case from.Kind == "bytes":
		v.SetBytes([]byte(textOf(from)))
	case from.Kind == "list":
		b.fillList(v, from)
	case from.Kind == "dict":
		b.fillMap(v, from)
	case of == b["time.Time"]:
		moment, err := time.Parse(time.RFC3339Nano, text)
		require(err == nil)
		v.Set(reflect.ValueOf(moment))
	default:
		b.fillStruct(v, from)
	}
	return v
}

func (b builder) fillList(v reflect.Value, from value) {
	if v.Kind() == reflect.Slice && from.Name != "nil" {
		v.Set(reflect.MakeSlice(v.Type(), len(from.Items), len(from.Items)))
	}
	require(v.Len() == len(from.Items))
	for index, item := range from.Items {
		v.Index(index).Set(b.build(item, v.Type().Elem()))
	}
}

func (b builder) fillMap(v reflect.Value, from value) {
	require(v.Kind() == reflect.Map)
	if from.Name != "nil" {
		v.Set(reflect.MakeMap(v.Type()))
	}
	for index, key := range from.Keys {
		if unquoted, err := strconv.Unquote(key); err == nil {
			key = unquoted
		}
		item := b.build(from.Items[index], v.Type().Elem())
		v.SetMapIndex(b.build(plain("str", key), v.Type().Key()), item)
	}
}

// fillStruct needs the very fields that were stored: with others, the state is kept another way.
func (b builder) fillStruct(v reflect.Value, from value) {
	fields := map[string]value{}
	for _, part := range []*value{&from, from.Private} {
		for index := 0; part != nil && index < len(part.Keys); index++ {
			fields[part.Keys[index]] = part.Items[index]
		}
	}
	require(v.NumField() == len(fields))
	for index := 0; index < v.NumField(); index++ {
		stored, isStored := fields[v.Type().Field(index).Name]
		require(isStored)
		field(v, index).Set(b.build(stored, v.Field(index).Type()))
	}
}

func textOf(from value) string {
	if from.Kind == "str" {
		return from.Plain.(string)
	}
	require(from.Kind == "bytes")
	var content []byte
	for _, letter := range from.Plain.(string) {
		require(letter < 256)
		content = append(content, byte(letter))
	}
	return string(content)
}

func require(fits bool) {
	if !fits {
		panic("the value does not fit")
	}
}
