// SPDX-License-Identifier: MIT
#include "daemon/recording/digits.h"

#define TWO(byte, value) [byte] = (value) + 1, [(byte) + 1] = (value) + 2
#define TEN(byte, value)                                                                           \
	TWO(byte, value), TWO((byte) + 2, (value) + 2), TWO((byte) + 4, (value) + 4),              \
		TWO((byte) + 6, (value) + 6), TWO((byte) + 8, (value) + 8)
#define LETTERS(byte, value)                                                                       \
	TEN(byte, value), TEN((byte) + 10, (value) + 10), TWO((byte) + 20, (value) + 20),          \
		TWO((byte) + 22, (value) + 22), TWO((byte) + 24, (value) + 24)

const uint8_t digit_values[256] = {
	LETTERS('A', 0), LETTERS('a', 26), TEN('0', 52), ['+'] = 63, ['/'] = 64,
};
