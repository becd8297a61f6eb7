package stores_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/agentruntime/agent-runtime/messages"
	"github.com/agentruntime/agent-runtime/stores"
	"github.com/agentruntime/agent-runtime/stores/internal/fixture"
)

var update = flag.Bool("update", false, "rewrite the samples in testdata")

func blocks(tb testing.TB) (records, checkpoint []byte) {
	records, err := stores.EncodeRecords(fixture.Records())
	require.NoError(tb, err)
	checkpoint, err = stores.EncodeCheckpoint(fixture.Checkpoint(3))
	require.NoError(tb, err)
	return records, checkpoint
}

func TestTheSamplesOfFormat1StayReadable(t *testing.T) {
	const recordsPath, checkpointPath = "testdata/records-v1.bin", "testdata/checkpoint-v1.bin"
	if *update {
		records, checkpoint := blocks(t)
		require.NoError(t, os.WriteFile(recordsPath, records, 0o644))
		require.NoError(t, os.WriteFile(checkpointPath, checkpoint, 0o644))
	}
	block, err := os.ReadFile(recordsPath)
	require.NoError(t, err)
	records, err := stores.DecodeRecords(nil, block)
	require.NoError(t, err)
	clear(block)
	require.Equal(t, fixture.Records(), records)

	block, err = os.ReadFile(checkpointPath)
	require.NoError(t, err)
	checkpoint, err := stores.DecodeCheckpoint(block)
	require.NoError(t, err)
	clear(block)
	require.Equal(t, fixture.Checkpoint(3), checkpoint)
}

func TestAnyFlippedBitOrCutIsCorrupt(t *testing.T) {
	records, checkpoint := blocks(t)
	for i := range records {
		_, err := stores.DecodeRecords(nil, records[:i])
		require.ErrorIs(t, err, stores.ErrCorrupt)
		flipped := bytes.Clone(records)
		flipped[i] ^= 1 << (i % 8)
		_, err = stores.DecodeRecords(nil, flipped)
		require.ErrorIs(t, err, stores.ErrCorrupt)
	}
	checkpoint[len(checkpoint)/2] ^= 1
	_, err := stores.DecodeCheckpoint(checkpoint)
	require.ErrorIs(t, err, stores.ErrCorrupt)
}

func TestALaterReleasesBlockIsRefused(t *testing.T) {
	_, err := stores.DecodeCheckpoint(stores.Seal([]byte{stores.FormatVersion + 1}))
	require.ErrorIs(t, err, stores.ErrNewerFormat)
	_, err = stores.DecodeRecords(nil, stores.Seal([]byte("\x01\x84\x01\x00\x00\x65novel\xa0")))
	require.ErrorIs(t, err, stores.ErrNewerFormat)
}

func TestOnlyKnownFactsAreEncoded(t *testing.T) {
	for _, fact := range []messages.Fact{nil, &messages.TurnStarted{}} {
		_, err := stores.EncodeRecords(fixture.Numbered(0, fact))
		require.ErrorContains(t, err, "want a fact of package messages")
	}
}

func TestACheckpointHasNoLimitOnItsLength(t *testing.T) {
	long := &messages.Checkpoint{Seq: 1, Receipts: make([]messages.Receipt, 140_000)}
	block, err := stores.EncodeCheckpoint(long)
	require.NoError(t, err)
	got, err := stores.DecodeCheckpoint(block)
	require.NoError(t, err)
	require.Equal(t, len(long.Receipts), len(got.Receipts))
}

func FuzzDecodingGivesAValueOrATypedError(f *testing.F) {
	records, checkpoint := blocks(f)
	f.Add(records[:len(records)-4])
	f.Add(checkpoint[:len(checkpoint)-4])
	f.Fuzz(func(t *testing.T, content []byte) {
		_, recordsErr := stores.DecodeRecords(nil, stores.Seal(content))
		_, checkpointErr := stores.DecodeCheckpoint(stores.Seal(content))
		for _, err := range []error{recordsErr, checkpointErr} {
			if err != nil && !errors.Is(err, stores.ErrNewerFormat) {
				require.ErrorIs(t, err, stores.ErrCorrupt)
			}
		}
	})
}

func ExampleEncodeRecords() {
	block, err := stores.EncodeRecords([]messages.Record{
		{Seq: 1, Turn: 1, Fact: messages.Accepted{Message: new(messages.User("Hello"))}},
	})
	if err != nil {
		panic(err)
	}
	records, err := stores.DecodeRecords(nil, block)
	if err != nil {
		panic(err)
	}
	fmt.Println(records[0].Seq, records[0].Fact.(messages.Accepted).Message.Text())
	// Output: 1 Hello
}
