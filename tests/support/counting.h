/* What a program that is linked with counting.c has done so far. This is plain C. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

long allocation_count(void);
long lock_count(void);

#ifdef __cplusplus
}
#endif
