package pgtest

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

func TestADatabaseOutlastsARestart(t *testing.T) {
	server := New(t)
	url := server.Database(t)

	server.Stop(t)
	_, err := pgx.Connect(t.Context(), url)
	require.Error(t, err)

	server.Start(t)
	conn, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	require.NoError(t, conn.Close(t.Context()))
}
