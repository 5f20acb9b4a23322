// R looks for its entry point in C. Calling into Rust from here also keeps the linker from
// dropping the static library.

void R_init_ergodic_extendr(void *dll);
void register_extendr_panic_hook(void);

void R_init_ergodic(void *dll) {
    register_extendr_panic_hook();
    R_init_ergodic_extendr(dll);
}
