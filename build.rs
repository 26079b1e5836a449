//! Compiles `proto/` in pure Rust, so building needs no protoc.

use std::{
    env,
    error::Error,
    fs, io,
    path::{Path, PathBuf},
};

use prost::Message;
use tonic_prost_build::{Builder, Config};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=proto");
    println!("cargo:rerun-if-changed=migrations");

    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let descriptors = protox::compile(proto_files("proto/tunedb/v1".as_ref())?, ["proto"])?;
    fs::write(out_dir.join("descriptors.bin"), descriptors.encode_to_vec())?;

    // The codec finds a message's fields by its name.
    let mut with_names = Config::new();
    with_names.enable_type_names();
    generator()
        .codec_path("crate::wire::codec::Checking")
        .compile_fds_with_config(descriptors.clone(), with_names)?;

    // The tests and benchmarks have a plain client of their own, as users do.
    let client_dir = out_dir.join("client");
    fs::create_dir_all(&client_dir)?;
    generator()
        .build_server(false)
        .out_dir(client_dir)
        .compile_fds(descriptors)?;
    Ok(())
}

/// The files are sorted, so that every build generates the same code.
fn proto_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension() == Some("proto".as_ref()) {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

fn generator() -> Builder {
    // Ordered maps make tensor descriptors encode byte for byte as Graph Engine writes them.
    tonic_prost_build::configure()
        .btree_map(".")
        .emit_rerun_if_changed(false)
}
