package models_test

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/models"
	"github.com/agentruntime/agent-runtime/models/scripted"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func taking(d time.Duration) models.Model {
	return scripted.Func(func(*models.Request) scripted.Step { return scripted.Text("ok").After(d) })
}

func askAs(ctx context.Context, model models.Model, tenant string) error {
	_, err := model.Generate(ctx, &models.Request{Session: messages.SessionID{Tenant: tenant}})
	return err
}

func TestOneTenantsFloodDoesNotStarveAnother(t *testing.T) {
	for name, limits := range map[string]models.Limits{"concurrent": {Concurrent: 1}, "rate": {PerMinute: 60}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				model, began := models.Limit(taking(time.Second), limits), time.Now()
				var flood sync.WaitGroup
				for range 2000 {
					flood.Go(func() { assert.NoError(t, askAs(t.Context(), model, "big")) })
				}
				synctest.Wait()
				assert.NoError(t, askAs(t.Context(), model, "small"))
				assert.InDelta(t, 3, time.Since(began).Seconds(), 0.01)
				flood.Wait()
				assert.InDelta(t, 2001, time.Since(began).Seconds(), 0.01)
			})
		})
	}
}

func TestAFullQueueShedsTheTenantThatFilledIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := models.Limit(taking(time.Second), models.Limits{Concurrent: 1, Queue: 3})
		results := make([]error, 6)
		var group sync.WaitGroup
		for i, tenant := range []string{"big", "big", "big", "big", "big", "small"} {
			group.Go(func() { results[i] = askAs(t.Context(), model, tenant) })
			synctest.Wait()
		}
		group.Wait()
		for i, err := range results {
			if i == 3 || i == 4 {
				assert.ErrorIs(t, err, &messages.Error{Code: messages.CodeQueueFull})
			} else {
				assert.NoError(t, err)
			}
		}
	})
}

func TestCancelledRequestsNeitherExceedNorLoseSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int64
		model := models.Limit(models.Func(func(ctx context.Context, request *models.Request) (*models.Response, error) {
			defer running.Add(-1)
			assert.LessOrEqual(t, running.Add(1), int64(3))
			return taking(time.Second).Generate(ctx, request)
		}), models.Limits{Concurrent: 3})
		random := rand.New(rand.NewPCG(1, 2))
		var group sync.WaitGroup
		for range 500 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(20))*time.Second)
			defer cancel()
			tenant := string(rune('a' + random.IntN(5)))
			group.Go(func() { _ = askAs(ctx, model, tenant) })
		}
		group.Wait()
		began := time.Now()
		for range 3 {
			group.Go(func() { assert.NoError(t, askAs(t.Context(), model, "a")) })
		}
		group.Wait()
		assert.Equal(t, time.Second, time.Since(began))
	})
}

func TestNegativeLimitsAreRefused(t *testing.T) {
	assert.ErrorContains(t, askAs(t.Context(), models.Limit(taking(0), models.Limits{Concurrent: -1}), ""), "no negative")
}
