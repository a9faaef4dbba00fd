// Package scrub cleans values that were read from a file. A report or a history
// may have come from anywhere, so its text is no more trusted than a peer's.
package scrub

import (
	"reflect"

	"github.com/tlsmedic/tlsmedic/internal/clean"
)

// textLimit is above the longest advice, so that what tlsmedic wrote reads back unchanged.
const textLimit = 2048

// Strings passes every string that pointer leads to through [clean.Line]: in
// exported fields, in slices, and in the keys of maps.
func Strings(pointer any) { walk(reflect.ValueOf(pointer)) }

func walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(clean.Line(v.String(), textLimit))
	case reflect.Pointer:
		walk(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanSet() {
				walk(field)
			}
		}
	case reflect.Map:
		if v.IsNil() {
			return
		}
		cleaned := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			cleaned.SetMapIndex(cleanCopy(key), cleanCopy(value))
		}
		v.Set(cleaned)
	}
}

// cleanCopy serves for the parts of a map, which cannot be changed in place.
func cleanCopy(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	walk(copied)
	return copied
}
