//! Special functions, SIMD kernels and random streams.
