//! Holds the source to the shape that `docs/architecture.md` describes.

mod benchmark;
mod layers;
mod source;
mod tuners;
mod width;
