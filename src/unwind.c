// R leaves a frame by longjmp, which must never cross Rust or generated code. Rust has no setjmp,
// so the catching is done here; see rust/src/host.rs.

#include <setjmp.h>

#define R_NO_REMAP
#include <Rinternals.h>

// Saving the signal mask, as macOS's setjmp does, would cost a system call.
#ifdef _WIN32
#define sigjmp_buf jmp_buf
#define sigsetjmp(buffer, mask) setjmp(buffer)
#define siglongjmp longjmp
#endif

static void return_to_caller(void *buffer, Rboolean jumped) {
    if (jumped) siglongjmp(*(sigjmp_buf *) buffer, 1);
}

// Returns body(data), or NULL if R jumped. `token` then holds the jump, for R_ContinueUnwind().
SEXP ergodic_unwind_protect(SEXP (*body)(void *), void *data, SEXP token) {
    sigjmp_buf buffer;
    if (sigsetjmp(buffer, 0)) return NULL;
    return R_UnwindProtect(body, data, return_to_caller, &buffer, token);
}
