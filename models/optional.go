package models

// CloseIdleConnections closes the connections that a model keeps for reuse, if
// it has a method of this name. The model stays usable.
func CloseIdleConnections(model Model) {
	if pooled, ok := model.(interface{ CloseIdleConnections() }); ok {
		pooled.CloseIdleConnections()
	}
}

// NameOf returns the name of a model that is [Named], and empty strings for any other.
func NameOf(model Model) (provider, name string) {
	if named, ok := model.(Named); ok {
		return named.Name()
	}
	return "", ""
}
