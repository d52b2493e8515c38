package bytecode

import (
	"encoding/binary"
	"math/bits"
)

// sourceHash is importlib.util.source_hash: SipHash keyed with the magic number, in its 2-4 variant
// until Python 3.10 and then in its 1-3 variant, which Go's libraries lack.
func sourceHash(magic uint32, source []byte) uint64 {
	perWord, final := 1, 3
	if uint16(magic) < firstMagicWithSipHash13 {
		perWord, final = 2, 4
	}
	key := uint64(magic)
	v0, v1, v2, v3 := key^0x736f6d6570736575, uint64(0x646f72616e646f6d), key^0x6c7967656e657261, uint64(0x7465646279746573)

	var last [8]byte
	whole := len(source) &^ 7
	copy(last[:], source[whole:])
	last[7] = byte(len(source))
	for _, words := range [][]byte{source[:whole], last[:]} {
		for ; len(words) >= 8; words = words[8:] {
			word := binary.LittleEndian.Uint64(words)
			v3 ^= word
			for range perWord {
				v0, v1, v2, v3 = sipRound(v0, v1, v2, v3)
			}
			v0 ^= word
		}
	}
	v2 ^= 0xff
	for range final {
		v0, v1, v2, v3 = sipRound(v0, v1, v2, v3)
	}
	return v0 ^ v1 ^ v2 ^ v3
}

func sipRound(v0, v1, v2, v3 uint64) (_, _, _, _ uint64) {
	v0, v2 = v0+v1, v2+v3
	v1, v3 = bits.RotateLeft64(v1, 13)^v0, bits.RotateLeft64(v3, 16)^v2
	v0, v2 = bits.RotateLeft64(v0, 32)+v3, v2+v1
	return v0, bits.RotateLeft64(v1, 17) ^ v2, bits.RotateLeft64(v2, 32), bits.RotateLeft64(v3, 21) ^ v0
}
