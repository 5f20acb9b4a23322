//! Markov chains, particle filters and ABC over a few small traits.
