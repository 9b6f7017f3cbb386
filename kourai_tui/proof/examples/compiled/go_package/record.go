package kourai_examples

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"strings"
	"sync"
)

// For each function.
const (
	mostLookedAt  = 20000
	mostDescribed = 300
	mostRecorded  = 40
)

var (
	recording                     sync.Mutex
	lookedAt, described, recorded = map[int]int{}, map[int]int{}, map[int]int{}
	written                       = map[string]bool{}
)

// Note records a call, given pointers to its arguments.
// That of a function which is not public counts only if a test makes it itself.
func Note(function int, isPublic bool, arguments ...interface{}) {
	recording.Lock()
	defer recording.Unlock()
	defer func() { recover() }()
	lookedAt[function]++
	if described[function] >= mostDescribed || recorded[function] >= mostRecorded {
		return
	}
	if !isPublic && (lookedAt[function] > mostLookedAt || !isCalledByTest()) {
		return
	}
	described[function]++
	d := describer{stores: true, seen: map[uintptr]bool{}}
	call := plain("call", nil)
	for _, pointer := range arguments {
		call.Items = append(call.Items, d.describe(reflect.ValueOf(pointer).Elem(), 0))
	}
	if d.hasCut {
		call = d.cut()
	}
	row := fmt.Sprintf("%d\t%s\n", function, asJSON(call))
	if !written[row] {
		written[row] = true
		recorded[function]++
		write("KOURAI_CALLS", row)
	}
}

func isCalledByTest() bool {
	_, file, _, _ := runtime.Caller(3)
	return strings.HasSuffix(file, "_test.go")
}

func asJSON(content interface{}) string {
	text, _ := json.Marshal(content)
	return string(text)
}

// write appends to the file that a variable names.
func write(variable, text string) {
	file, err := os.OpenFile(os.Getenv(variable), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0600)
	if err == nil {
		file.WriteString(text)
		file.Close()
	}
}
