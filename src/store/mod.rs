//! Folds events into bounded state.
