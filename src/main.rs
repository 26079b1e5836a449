//! The `tunedb` binary. All of its code is in the library, which the tests and benchmarks share.

use std::process::ExitCode;

fn main() -> ExitCode {
    tunedb::main()
}
