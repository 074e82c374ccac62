// Checks that count their failures. A program ends with `return verdict();`.
#pragma once
#include <cstdio>

static int failures = 0;

#define EXPECT(condition) \
    ((condition) ? (void)0 : (void)(failures++, printf("line %d: not %s\n", __LINE__, #condition)))

// The call returns this error, which is then the last one.
#define FAILS(call, error) (EXPECT((call) == (error)), EXPECT(cudaGetLastError() == (error)))
#define OK(call) EXPECT((call) == cudaSuccess)

static int verdict() {
    puts(failures ? "FAIL" : "PASS");
    return failures != 0;
}
