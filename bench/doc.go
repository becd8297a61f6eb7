// Package bench holds the benchmarks. They go through the public API, and report
// this process's CPU time, which is steadier than the clock. The module in
// peers runs the same turn on other libraries.
package bench
