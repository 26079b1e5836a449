//! Graph Engine tensor descriptors.
