//! Compiles `proto/` in pure Rust, so building needs no protoc.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=proto");
    println!("cargo:rerun-if-changed=migrations");

    let mut files = fs::read_dir("proto/tunedb/v1")?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "proto")
    });
    files.sort();
    let descriptors = protox::compile(files, ["proto"])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;

    // Ordered maps make tensor descriptors encode byte for byte as Graph Engine writes them.
    let generator = || {
        tonic_prost_build::configure()
            .btree_map(".")
            .emit_rerun_if_changed(false)
    };
    generator()
        .codec_path("crate::wire::codec::Counting")
        .compile_fds(descriptors.clone())?;

    // The tests and benchmarks have a plain client of their own, as users do.
    fs::create_dir_all(out.join("client"))?;
    generator()
        .build_server(false)
        .out_dir(out.join("client"))
        .compile_fds(descriptors)?;
    Ok(())
}
