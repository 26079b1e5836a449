//! The files of `examples/` that are compiled into the binary, for `tunedb serve --example`.

pub struct Sample {
    /// Its path in the checkout. Some formats read a part of the record from the path.
    pub path: &'static str,
    pub data: &'static [u8],
    /// The label to import it with, or "" for none.
    pub device: &'static str,
}

/// The label of samples whose times were invented. It keeps them from answering for real hardware.
pub const MADE_UP_DEVICE: &str = "made-up-gpu";

macro_rules! sample {
    ($path:expr, $device:expr) => {
        Sample {
            path: $path,
            data: include_bytes!(concat!("../../", $path)),
            device: $device,
        }
    };
}

macro_rules! triton_sample {
    ($hash:literal, $kernel:literal) => {
        sample!(
            concat!(
                "examples/.triton/cache/",
                $hash,
                "/",
                $kernel,
                ".autotune.json"
            ),
            MADE_UP_DEVICE
        )
    };
}

/// The query that the server prints is about the first.
pub static ALL: &[Sample] = &[
    triton_sample!(
        "7GBXNJOWEM5VHWPHQS2LBF7JRNXJNWBOTEAJ2BYHCVAOACKKV2CA",
        "matmul_kernel"
    ),
    triton_sample!(
        "IODURN7EJOWAIB7U4NRUN5C5ULP5732PAPE3SXM4LGPUXJXK7MBQ",
        "chunk_fwd_kernel_o"
    ),
    triton_sample!(
        "VAJSDP2IMIX26H76YUTBCFICFZDQ5KTXDOHXU2IWQBYS4DM5YNEQ",
        "l2norm_fwd_kernel"
    ),
    sample!("examples/gpus.log", ""),
    sample!("examples/x86.log", ""),
];
