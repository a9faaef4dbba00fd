package sanitize

import "reflect"

// storedLimit is above the longest advice, so that what tlsmedic wrote reads back unchanged.
const storedLimit = 2048

// Fields passes every string that pointer leads to through [Line]: in exported
// fields, in slices, and in the keys of maps. It is for a report or a history,
// which may have come from anywhere.
func Fields(pointer any) { walk(reflect.ValueOf(pointer)) }

func walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(Line(v.String(), storedLimit))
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
