//! Tests of the real binary, as its users meet it. They are one program, so that they link once.

mod bans;
mod best;
mod bulk_memory;
mod caveats_cli;
mod cli;
mod compare;
mod dashboard;
mod docs;
mod durability;
mod evidence;
mod fleet;
mod formats;
mod hand_over;
mod history;
mod learning;
mod limits;
mod model;
mod names;
mod operations;
mod purge;
mod real_logs;
mod records;
mod remembered;
mod samples;
mod server;
mod storage_shapes;
mod structure;
mod suites;
mod support;
mod targets;
mod tensors;
mod triton_adapter;
mod undo;
mod winners;

#[allow(clippy::large_enum_variant, dead_code)]
mod v1 {
    include!(concat!(env!("OUT_DIR"), "/client/tunedb.v1.rs"));
}
