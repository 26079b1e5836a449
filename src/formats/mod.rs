//! Each tuner's own files, read and written.
