//! The shared limits on what a caller may send, and on what the server holds for callers.
//!
//! `GetServerInfo` reports those in [`REPORTED`], which is most of them but not all. A limit that
//! only one feature has, such as the columns of a dataset, is defined beside that feature.

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

// The sizes of single values.

/// The name of a tuner, device, worker, variant, workload or snapshot.
pub const NAME_BYTES: usize = 256;
pub const TOOLCHAIN_BYTES: usize = KIB;
/// The reason that is given for a retraction or a ban.
pub const REASON_BYTES: usize = KIB;
pub const SOURCE_BYTES: usize = 4 * KIB;
pub const TARGET_BYTES: usize = 16 * KIB;
pub const KEY_BYTES: usize = 64 * KIB;
/// A config, and also a record's original text. Both, with the costs, still fit a 4 MiB reply.
pub const RECORD_BYTES: usize = MIB;
/// Longer error texts are cut, not refused.
pub const ERROR_TEXT_BYTES: usize = 16 * KIB;
/// The costs of one trial.
pub const COSTS: usize = 100_000;
/// The tensors of one workload.
pub const TENSORS: usize = 1024;
/// A module or a file's header. It is also the longest line that a file may have.
pub const CONTEXT_BYTES: usize = 24 * MIB;
/// The JSON values of one line, entry or header.
pub const LINE_VALUES: usize = 1_000_000;
/// What one import or export may hold back in a temporary file: a companion, or entries that await
/// their header.
pub const HELD_BYTES: usize = 512 * MIB;
/// The untimed records whose renewals wait for the end of an import. More are renewed at once.
pub const HELD_RENEWALS: usize = 100_000;
pub const JSON_DEPTH: usize = 64;

// Requests and replies.

pub const REQUEST_BYTES: usize = 32 * MIB;
/// A request to health or reflection, which needs no token.
pub const PUBLIC_REQUEST_BYTES: usize = 16 * KIB;
/// The memory that one request takes once it is decoded, at every depth.
pub const DECODED_BYTES: usize = 64 * MIB;
/// The fields and list items at the top level of a request.
pub const REQUEST_VALUES: usize = 50_000;
pub const BATCH_RECORDS: usize = 10_000;
pub const BATCH_QUERIES: usize = 1000;
/// The record ids in one filter.
pub const FILTER_IDS: usize = 1000;
pub const TOP_RECORDS: usize = 100_000;
pub const PAGE_ITEMS: usize = 1000;
/// Replies and stream messages are cut near this size, well under a default client's 4 MiB.
pub const CHUNK_BYTES: usize = MIB;
/// The tensors that are attached to one workload.
pub const ATTACHED_BYTES: usize = 512 * KIB;

// What one server does at once.

/// The memory of all requests and replies. Past this a large call gets UNAVAILABLE.
pub const IN_FLIGHT_BYTES: usize = 100 * MIB;
/// The same, as far as a large lookup may take it.
pub const LARGE_LOOKUPS_BYTES: usize = 112 * MIB;
/// The same, as far as any small call may take it.
pub const SMALL_CALLS_BYTES: usize = 120 * MIB;
/// The same, as far as a small lookup, heartbeat or revocation may take it.
pub const ALL_CALLS_BYTES: usize = 128 * MIB;
/// A call that holds no more than this is small.
pub const SMALL_CALL_BYTES: usize = 64 * KIB;
/// Submitted records that wait for the disk. Past this the server answers UNAVAILABLE.
pub const QUEUED_BYTES: usize = 32 * MIB;
/// Urgent writes that wait for the disk. As many heartbeats may wait, and as many polls for a job.
pub const URGENT_WRITES: usize = 2 * WORKERS;
/// The lines and entries that are being parsed. Further ones wait.
pub const PARSING_BYTES: usize = 64 * MIB;
/// The workloads and contexts that large reads are working on. Further ones wait.
pub const READING_BYTES: usize = 24 * MIB;
/// The batches and caches of all imports. Past this they are made smaller.
pub const BUFFERED_BYTES: usize = 40 * MIB;
/// What all imports, exports, datasets and profiles must remember. Past this the server answers
/// UNAVAILABLE.
pub const KEPT_BYTES: usize = 48 * MIB;
pub const IMPORT_STREAMS: usize = 16;
/// Exports and other streams out of the server.
pub const EXPORT_STREAMS: usize = 32;
pub const CALLS_PER_CONNECTION: usize = 256;
pub const WATCH_STREAMS: usize = 1024;
/// Past this the connection that has been idle longest is closed.
pub const GRPC_CONNECTIONS: usize = 4096;
pub const HTTP_CONNECTIONS: usize = 256;
/// The TLS handshakes that one port is in the middle of. Past this the oldest is given up.
pub const TLS_HANDSHAKES: usize = 1024;
/// What a client may send on one call before the server has read it.
pub const STREAM_WINDOW_BYTES: usize = 256 * KIB;

// How long the server waits for a client.

/// A call that falls `STALLED_SECONDS` behind this rate gives way to one that needs its place.
pub const STEADY_BYTES_PER_SECOND: usize = 16 * KIB;
pub const STALLED_SECONDS: usize = 5;
/// For the first words on a connection, and for the head of each HTTP request.
pub const GREETING_SECONDS: usize = 10;
/// For more of a message that has begun, or of a call that has only one.
pub const SILENT_REQUEST_SECONDS: usize = 30;
/// For a socket to take any of what is written to it.
pub const UNREAD_CONNECTION_SECONDS: usize = 120;
/// For the next message of an import, and for a reply to be read.
pub const IDLE_STREAM_SECONDS: usize = 3600;

// Checks and aliases.

/// Checks of the database, each of which reads all of it.
pub const CHECKS: usize = 1;
/// The problems that a check lists. It counts the rest.
pub const LISTED_PROBLEMS: usize = 100;

/// The device names that have an alias.
pub const ALIASED_NAMES: usize = 1000;

// Bans, which every server keeps in memory.

/// The bans that are in force at once.
pub const BANS: usize = 1000;
pub const BANNED_CONFIG_BYTES: usize = 64 * KIB;

// Suites.

pub const SUITES: usize = 1000;
/// It is below `REQUEST_VALUES`, so that one request holds a whole suite.
pub const SUITE_WORKLOADS: usize = 40_000;
/// The keys, names and targets of one suite together.
pub const SUITE_BYTES: usize = 16 * MIB;
/// The count of one workload. A whole suite's sum still fits a signed 64-bit number.
pub const SUITE_COUNT: usize = 1_000_000_000_000;

// The fleet.

pub const WORKERS: usize = 10_000;
/// A worker's targets, and also its tuners and its toolchains.
pub const WORKER_LIST_ITEMS: usize = 16;
pub const WORKER_LEASES: usize = 256;
pub const WORKER_TIMEOUT_SECONDS: usize = 3600;
/// The names in one worker's or one job's resources.
pub const RESOURCES: usize = 64;
/// The misses that are counted. Past this those of a sweep are forgotten first.
pub const MISSES: usize = 10_000;
/// The keys, targets and other text of all misses together.
pub const MISS_BYTES: usize = 32 * MIB;
/// How fast one server stores misses, once it has used up its burst.
pub const MISS_BYTES_PER_SECOND: usize = 256 * KIB;
pub const MISS_BURST_BYTES: usize = 8 * MIB;
/// Jobs that are queued or running.
pub const OPEN_JOBS: usize = 10_000;
/// A job that has ended is forgotten once this many newer ones have been made.
pub const KEPT_JOBS: usize = 100_000;
pub const JOB_TRIALS: usize = 1_000_000;
pub const JOB_ATTEMPTS: usize = 100;
/// The configs of one place that are timed again.
pub const CONFIRMED_CONFIGS: usize = 100;
pub const CONFIRM_ROUNDS: usize = 100;
/// The longest time limit that a job may have.
pub const JOB_SECONDS: usize = 365 * 86_400;
/// Longer errors are cut, not refused.
pub const JOB_ERROR_BYTES: usize = 4 * KIB;

/// The limits that `GetServerInfo` reports, under the names that it gives them.
pub const REPORTED: &[(&str, usize)] = &[
    ("aliased_names", ALIASED_NAMES),
    ("attached_bytes", ATTACHED_BYTES),
    ("banned_config_bytes", BANNED_CONFIG_BYTES),
    ("bans", BANS),
    ("batch_queries", BATCH_QUERIES),
    ("batch_records", BATCH_RECORDS),
    ("confirm_rounds", CONFIRM_ROUNDS),
    ("confirmed_configs", CONFIRMED_CONFIGS),
    ("connection_calls", CALLS_PER_CONNECTION),
    ("connections", GRPC_CONNECTIONS),
    ("context_bytes", CONTEXT_BYTES),
    ("decoded_bytes", DECODED_BYTES),
    ("export_streams", EXPORT_STREAMS),
    ("filter_ids", FILTER_IDS),
    ("idle_stream_seconds", IDLE_STREAM_SECONDS),
    ("import_streams", IMPORT_STREAMS),
    ("in_flight_bytes", IN_FLIGHT_BYTES),
    ("job_attempts", JOB_ATTEMPTS),
    ("job_seconds", JOB_SECONDS),
    ("job_trials", JOB_TRIALS),
    ("json_levels", JSON_DEPTH),
    ("kept_bytes", KEPT_BYTES),
    ("key_bytes", KEY_BYTES),
    ("line_values", LINE_VALUES),
    ("miss_burst_bytes", MISS_BURST_BYTES),
    ("miss_bytes", MISS_BYTES),
    ("miss_bytes_per_second", MISS_BYTES_PER_SECOND),
    ("misses", MISSES),
    ("name_bytes", NAME_BYTES),
    ("open_jobs", OPEN_JOBS),
    ("page_items", PAGE_ITEMS),
    ("queued_bytes", QUEUED_BYTES),
    ("record_bytes", RECORD_BYTES),
    ("record_costs", COSTS),
    ("request_bytes", REQUEST_BYTES),
    ("request_values", REQUEST_VALUES),
    ("resources", RESOURCES),
    ("suite_bytes", SUITE_BYTES),
    ("suite_workloads", SUITE_WORKLOADS),
    ("suites", SUITES),
    ("target_bytes", TARGET_BYTES),
    ("top_records", TOP_RECORDS),
    ("urgent_writes", URGENT_WRITES),
    ("watch_streams", WATCH_STREAMS),
    ("worker_leases", WORKER_LEASES),
    ("workers", WORKERS),
];
