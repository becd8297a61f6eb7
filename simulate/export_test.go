package simulate

// WithMaxWaiting makes users leave in a run that is small enough for a test.
func WithMaxWaiting(config Config, turns int64) Config {
	config.maxWaiting = turns
	return config
}
