package suite

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Pick returns those of the known names that a list separated by commas or spaces holds, in any case, or all of them
// if it is empty. what names the list in an error.
func Pick[Name ~string](what, list string, known []Name) ([]Name, error) {
	var picked []Name
	for _, name := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		picked = append(picked, Name(strings.ToLower(name)))
		if !slices.Contains(known, picked[len(picked)-1]) {
			return nil, fmt.Errorf("%s: %q is not one of %v", what, name, known)
		}
	}
	return slices.DeleteFunc(slices.Clone(known), func(name Name) bool { return picked != nil && !slices.Contains(picked, name) }), nil
}

// Select returns the workloads that only names, each with those of its clients that are wanted. Besides workloads,
// only can name "main", which is the default, "more" for all the others, and "all".
func Select(only string, clients []Client) ([]Workload, error) {
	all := Workloads()
	known := []string{"main", "more", "all"}
	for _, w := range all {
		known = append(known, w.Name)
	}
	names, err := Pick("ONLY", only, known)
	if err != nil {
		return nil, err
	}
	if strings.Trim(only, ", \t\r\n") == "" {
		names = []string{"main"}
	}
	named := func(w Workload) bool {
		group := "more"
		if w.Section == Main {
			group = "main"
		}
		return slices.Contains(names, w.Name) || slices.Contains(names, group) || slices.Contains(names, "all")
	}
	var selected []Workload
	for _, w := range all {
		if !named(w) {
			continue
		}
		w.Clients = slices.DeleteFunc(slices.Clone(w.Clients), func(c Client) bool { return !slices.Contains(clients, c) })
		if len(w.Clients) > 0 {
			selected = append(selected, w)
		}
	}
	if selected == nil {
		return nil, fmt.Errorf("none of the clients %v runs %v", clients, names)
	}
	return selected, nil
}
