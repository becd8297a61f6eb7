//go:build unix

package main

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCtrlCCancelsTheTurnAndFreesTheSession(t *testing.T) {
	u := newUser(t)
	run := u.spawn("run", "--session", "s", "--json", "hold")
	receive(t, u.model.held)
	require.NoError(t, run.process.Signal(os.Interrupt))
	o := run.wait()
	assert.Equal(t, exitFailure, o.status)
	assert.Equal(t, "cancelled", o.get("status"))
	assert.Equal(t, outcome{out: "next\n"}, u.ok("run", "--session", "s", "next"))
}

func TestAKilledTurnGoesOnOnceItsLeaseHasRunOut(t *testing.T) {
	u := newUser(t)
	config := u.config("limits: {lease_time: 1s}")
	kill := func(session string) {
		run := u.spawn("run", config, "--session", session, "hold")
		receive(t, u.model.held)
		run.end()
	}
	kill("dropped")
	u.ok("sessions", "cancel", "dropped", config)
	assert.Equal(t, "idle", u.ok("sessions", "show", "dropped", "--json").get("status"))

	kill("resumed")
	kill("continued")
	close(u.model.release)
	assert.Equal(t, "next\n", u.ok("run", config, "--session", "continued", "next").out)
	assert.Equal(t, `["hold","released","next"]`, u.model.last().get("messages.#.content"))
	assert.Equal(t, "released\n", u.ok("sessions", "resume", "resumed", config).out)
}

func TestSIGTERMTurnsReadinessOffAndLetsTurnsFinish(t *testing.T) {
	u := newUser(t)
	s := connect(u.spawn(serveArgs...))
	assert.Regexp(t, "^200", s.get("/readyz"))
	reply := make(chan string)
	go func() { reply <- s.send("s", "hold") }()
	receive(t, u.model.held)
	require.NoError(t, s.process.Signal(syscall.SIGTERM))
	eventually(t, "503 ", func() string { return s.get("/readyz") })
	close(u.model.release)
	assert.Regexp(t, "^200 .*released", <-reply)
	assert.Zero(t, s.wait().status)
}
