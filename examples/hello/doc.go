// Hello is the first program: a typed tool, and a conversation that lasts from
// one run to the next in hello.db. Each run doubles the last one's answer.
//
//	OPENAI_API_KEY=... go run ./examples/hello
//
// For another server, set OPENAI_BASE_URL and change the model's name.
package main
