package kourai_examples

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"runtime/debug"
	"time"
)

const (
	patience = 300 * time.Millisecond
	// A small map keeps its order in seven rounds of eight, so a difference takes many to confirm.
	manyRounds      = 100
	fewRounds       = 2
	mostManyRounded = 12
	unrepeatable    = `{"ending":"unrepeatable"}`
	unstorable      = `{"ending":"unstorable"}`
)

// Version is the old code or the new.
type Version struct {
	functions map[int]reflect.Value
	types     builder
}

var (
	Old = Version{map[int]reflect.Value{}, newBuilder()}
	New = Version{map[int]reflect.Value{}, newBuilder()}
)

// Function makes a function known by its number. A method takes its receiver first.
func (version Version) Function(number int, function interface{}) {
	version.functions[number] = reflect.ValueOf(function)
}

// Type makes a type known, given a pointer to it.
func (version Version) Type(pointer interface{}) {
	found := reflect.TypeOf(pointer).Elem()
	version.types[found.String()] = found
}

// ForgetFlags lets the next copy of a package define its flags again.
func ForgetFlags() {
	flag.CommandLine = flag.NewFlagSet(os.Args[0], flag.ExitOnError)
}

// Replay makes the job's cases and exits, if there is a job. A call that hangs ends the process.
func Replay() {
	job, err := os.Open(os.Getenv("KOURAI_JOB"))
	if err != nil {
		return
	}
	debug.SetMaxStack(32 << 20)
	decoder := json.NewDecoder(job)
	decoder.UseNumber()
	differences := map[int]int{}
	for {
		var id, function int
		var call value
		if decoder.Decode(&id) != nil || decoder.Decode(&function) != nil || decoder.Decode(&call) != nil {
			os.Exit(0)
		}
		write("KOURAI_OUTCOMES", fmt.Sprintf("\n%d", id))
		before, after := Old.outcome(function, call), New.outcome(function, call)
		rounds := 0
		if before != after && before != unstorable {
			rounds = fewRounds
			if differences[function]++; differences[function] <= mostManyRounded {
				rounds = manyRounds
			}
		}
		for ; rounds > 0; rounds-- {
			if before != Old.outcome(function, call) || after != New.outcome(function, call) {
				before, after, rounds = unrepeatable, unrepeatable, 0
			}
		}
		write("KOURAI_OUTCOMES", "\t"+before+"\t"+after)
	}
}

func (version Version) outcome(number int, call value) (row string) {
	watchdog := time.AfterFunc(patience, func() { os.Exit(1) })
	defer watchdog.Stop()
	defer func() {
		if recover() != nil {
			row = unstorable
		}
	}()
	function := version.functions[number]
	var arguments []reflect.Value
	for index, item := range call.Items {
		arguments = append(arguments, version.types.build(item, function.Type().In(index)))
	}
	results, hasPanicked := results(function, arguments)
	if hasPanicked {
		return `{"ending":"raised","error":["panic"]}`
	}
	found := map[string]interface{}{"ending": "returned", "after": seen("call", arguments)}
	if last := len(results) - 1; last >= 0 && results[last].Type().String() == "error" {
		if !results[last].IsNil() {
			found["ending"], found["error"], found["is_deliberate"] = "raised", []string{"returned error"}, true
			return asJSON(found)
		}
		results = results[:last]
	}
	found["result"] = result(results)
	return asJSON(found)
}

func results(function reflect.Value, arguments []reflect.Value) (found []reflect.Value, hasPanicked bool) {
	hasPanicked = true
	defer func() { recover() }()
	if function.Type().IsVariadic() {
		return function.CallSlice(arguments), false
	}
	return function.Call(arguments), false
}

// result describes what was returned. Beside a last result that is false, the others mean nothing.
func result(results []reflect.Value) value {
	found := seen("tuple", results)
	last := len(results) - 1
	if last == 0 {
		return found.Items[0]
	}
	for index := 0; index < last && found.Items[last].Plain == false; index++ {
		found.Items[index] = value{Kind: "none", Name: "_", IsSimple: true}
	}
	return found
}

func seen(kind string, values []reflect.Value) value {
	found := plain(kind, nil)
	for _, each := range values {
		found.Items = append(found.Items, new(describer).describe(each, 0))
	}
	return found
}
