package stores

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/agentruntime/agent-runtime/messages"
)

// FormatVersion is the version of the encoding that this release writes, and
// the highest that it reads.
const FormatVersion = 1

// facts lists every kind of fact that can be stored.
var facts = factTypes(
	messages.Accepted{}, messages.TurnStarted{}, messages.Steered{}, messages.ModelReplied{},
	messages.MessageAdded{}, messages.UsageCounted{}, messages.ApprovalRequested{}, messages.ApprovalAnswered{},
	messages.CallStarted{}, messages.CallDelegated{}, messages.TurnSuspended{}, messages.CallFinished{},
	messages.StateChanged{}, messages.Compacted{}, messages.RequestServed{}, messages.TurnPaused{},
	messages.TurnResumed{}, messages.TurnEnded{},
)

// CBOR, because it carries raw JSON, images and broken UTF-8 unchanged. Fields
// are named by their json tags.
var (
	encoder = must(cbor.EncOptions{}.UserBufferEncMode())
	decoder = must(cbor.DecOptions{
		UTF8:             cbor.UTF8DecodeInvalid,
		MaxArrayElements: math.MaxInt32,
		MaxMapPairs:      math.MaxInt32,
	}.DecMode())
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// header precedes each fact.
type header struct {
	_             struct{} `cbor:",toarray"`
	Seq, Turn, At int64
	Type          messages.EventType
}

// storedCheckpoint replaces State, whose fields are private, with its values.
type storedCheckpoint struct {
	messages.Checkpoint
	State map[string][]byte `json:"state"`
}

// EncodeRecords returns one checksummed block that holds the records.
func EncodeRecords(records []messages.Record) ([]byte, error) {
	size := 0
	for _, record := range records {
		if record.Fact == nil || facts[record.Fact.Type()] != reflect.TypeOf(record.Fact) {
			return nil, fmt.Errorf("record %d: want a fact of package messages, by value, got %T", record.Seq, record.Fact)
		}
		size += record.Size()
	}
	block := newBlock(size)
	var head header
	for _, record := range records {
		head = header{Seq: record.Seq, Turn: record.Turn, At: record.At, Type: record.Fact.Type()}
		if err := encoder.MarshalToBuffer(&head, block); err != nil {
			return nil, err
		}
		if err := encoder.MarshalToBuffer(record.Fact, block); err != nil {
			return nil, fmt.Errorf("record %d: %w", record.Seq, err)
		}
	}
	return seal(block), nil
}

// DecodeRecords appends the records of a block from [EncodeRecords] to dst.
// They share no memory with the block. It fails with [ErrCorrupt] or
// [ErrNewerFormat].
func DecodeRecords(dst []messages.Record, block []byte) ([]messages.Record, error) {
	body, err := unseal(block)
	if err != nil {
		return nil, err
	}
	var head header
	for len(body) > 0 {
		if body, err = decoder.UnmarshalFirst(body, &head); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
		}
		kind, known := facts[head.Type]
		if !known {
			return nil, fmt.Errorf("%w: record %d has the unknown type %q", ErrNewerFormat, head.Seq, head.Type)
		}
		fact := reflect.New(kind)
		if body, err = decoder.UnmarshalFirst(body, fact.Interface()); err != nil {
			return nil, fmt.Errorf("%w: record %d: %w", ErrCorrupt, head.Seq, err)
		}
		dst = append(dst, messages.Record{Seq: head.Seq, Turn: head.Turn, At: head.At, Fact: fact.Elem().Interface().(messages.Fact)})
	}
	return dst, nil
}

// EncodeCheckpoint returns one checksummed block that holds the checkpoint.
func EncodeCheckpoint(checkpoint *messages.Checkpoint) ([]byte, error) {
	stored := storedCheckpoint{Checkpoint: *checkpoint, State: map[string][]byte{}}
	for key, value := range checkpoint.State.All() {
		stored.State[key] = value
	}
	block := newBlock(checkpoint.State.Size())
	if err := encoder.MarshalToBuffer(&stored, block); err != nil {
		return nil, fmt.Errorf("checkpoint: %w", err)
	}
	return seal(block), nil
}

// DecodeCheckpoint reads a block from [EncodeCheckpoint], and shares no memory
// with it. It fails with [ErrCorrupt] or [ErrNewerFormat].
func DecodeCheckpoint(block []byte) (*messages.Checkpoint, error) {
	body, err := unseal(block)
	if err != nil {
		return nil, err
	}
	var stored storedCheckpoint
	if err := decoder.Unmarshal(body, &stored); err != nil {
		return nil, fmt.Errorf("%w: checkpoint: %w", ErrCorrupt, err)
	}
	checkpoint := stored.Checkpoint
	if len(stored.State) == 0 {
		return &checkpoint, nil
	}
	changes := make([]messages.Change, 0, len(stored.State))
	for _, key := range slices.Sorted(maps.Keys(stored.State)) { // in order, so that each goes at the end
		changes = append(changes, messages.Change{Op: messages.ChangeSet, Key: key, Value: stored.State[key]})
	}
	if checkpoint.State, err = checkpoint.State.Apply(changes...); err != nil {
		return nil, fmt.Errorf("%w: checkpoint: a state value is empty", ErrCorrupt)
	}
	return &checkpoint, nil
}

func newBlock(size int) *bytes.Buffer {
	return bytes.NewBuffer(append(make([]byte, 0, 1+size+crc32.Size), FormatVersion))
}

func seal(block *bytes.Buffer) []byte {
	return binary.BigEndian.AppendUint32(block.Bytes(), crc32.Checksum(block.Bytes(), castagnoli))
}

// unseal tests the checksum first, so that a damaged version byte is not taken
// for a later release's.
func unseal(block []byte) (body []byte, err error) {
	end := len(block) - crc32.Size
	if end < 1 || binary.BigEndian.Uint32(block[end:]) != crc32.Checksum(block[:end], castagnoli) {
		return nil, fmt.Errorf("%w: a checksum does not match", ErrCorrupt)
	}
	if block[0] > FormatVersion {
		return nil, fmt.Errorf("%w: its records have format %d, and this release reads up to %d", ErrNewerFormat, block[0], FormatVersion)
	}
	return block[1:end], nil
}

func factTypes(all ...messages.Fact) map[messages.EventType]reflect.Type {
	types := make(map[messages.EventType]reflect.Type, len(all))
	for _, fact := range all {
		types[fact.Type()] = reflect.TypeOf(fact)
	}
	return types
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
