//! A folder has the old files or the new ones, and keeps whatever else is in it.

use std::{
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::PathBuf,
    process::{Child, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};

use super::*;

const FILES: u32 = 300;
const COMPILED: &str = "COMPILED/scan.cubin";

/// Exports a cache to `out`, adds a file of the user's, and then finds a faster config everywhere.
fn provisioned_and_tuned_again(files: u32) -> Db {
    let db = Db::new();
    store(&db, (1..=files).map(|size| trial(size, 16, 0.2)));
    provision(&db, "triton", &[]);
    db.write(&format!("out/{COMPILED}"), "compiled");
    store(&db, (1..=files).map(|size| trial(size, 32, 0.1)));
    db
}

fn is_new(db: &Db, size: u32) -> bool {
    blocks_in(db, &cache_path(size))[0] == 32
}

/// Whether the folder has the new files. It must not have both kinds.
#[track_caller]
fn has_new_files(db: &Db, files: u32) -> bool {
    let new = (1..=files).filter(|&size| is_new(db, size)).count() as u32;
    assert!(new == 0 || new == files, "{new} of {files} files are new");
    assert_eq!(read(db.path("out").join(COMPILED)), "compiled");
    assert_eq!(tree(db.path("out")).len() as u32, files + 1);
    new == files
}

fn scratch_folders(db: &Db) -> Vec<PathBuf> {
    let entries = fs::read_dir(db.path("")).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths
        .filter(|path| text(path).contains(".tunedb-"))
        .collect()
}

fn start_export(db: &Db) -> Child {
    let mut command = db.command(&["export", "--format", "triton", "-o", "out"]);
    let quiet = command.stdout(Stdio::null()).stderr(Stdio::null());
    quiet.spawn().unwrap()
}

/// Sends the signal once the scratch folder has `part`, and says whether the export succeeded.
fn signal_export(db: &Db, part: &str, signal: Signal) -> bool {
    let mut export = start_export(db);
    while export.try_wait().unwrap().is_none() {
        if scratch_folders(db)
            .iter()
            .any(|path| path.join(part).exists())
        {
            kill_process(Pid::from_child(&export), signal).unwrap();
            break;
        }
    }
    export.wait().unwrap().success()
}

#[test]
fn a_killed_export_leaves_all_old_files_or_all_new_ones() {
    // These appear as the files arrive, as the swap is prepared, and after the swap.
    for part in ["new", "stand-in", "old"] {
        let db = provisioned_and_tuned_again(FILES);

        let succeeded = signal_export(&db, part, Signal::KILL);

        let is_new = has_new_files(&db, FILES);
        assert!(is_new || (!succeeded && part != "old"), "{part}");
        provision(&db, "triton", &[]);
        assert!(has_new_files(&db, FILES));
        for leftover in scratch_folders(&db) {
            assert!(leftover.join("stand-in").exists(), "{part}");
        }
    }
}

#[test]
fn an_interrupted_export_fails_whole_or_finishes_and_leaves_nothing() {
    for (part, signal) in [("new", Signal::INT), ("stand-in", Signal::TERM)] {
        let db = provisioned_and_tuned_again(FILES);

        let succeeded = signal_export(&db, part, signal);

        assert_eq!(has_new_files(&db, FILES), succeeded, "{part}");
        assert_eq!(scratch_folders(&db), [] as [PathBuf; 0]);
    }
}

#[test]
fn a_reader_sees_no_old_file_after_a_new_one_while_two_exports_run() {
    let db = provisioned_and_tuned_again(FILES);
    let mut exports = [start_export(&db), start_export(&db)];

    let mut has_seen_new = false;
    while exports
        .iter_mut()
        .any(|one| one.try_wait().unwrap().is_none())
    {
        for size in [1, FILES] {
            let is_new = is_new(&db, size);
            assert!(is_new || !has_seen_new);
            has_seen_new |= is_new;
        }
    }

    assert!(exports.iter_mut().all(|one| one.wait().unwrap().success()));
    assert!(has_new_files(&db, FILES));
}

#[test]
fn the_folder_stays_itself_however_it_is_named() {
    for (working_folder, name) in [("", "out"), ("", "current/"), ("out", ".")] {
        let db = provisioned_and_tuned_again(3);
        let out = db.path("out");
        symlink("out", db.path("current")).unwrap();
        symlink("nowhere", out.join("link")).unwrap();
        fs::create_dir(out.join("empty")).unwrap();
        let private = fs::Permissions::from_mode(0o600);
        fs::set_permissions(out.join(cache_path(1)), private).unwrap();
        let inodes = || {
            let kept = ["", "empty", "link", COMPILED, &hash(2)];
            kept.map(|name| out.join(name).symlink_metadata().unwrap().ino())
        };
        let before = inodes();

        let mut export = db.command(&["export", "--format", "triton", "--json", "-o", name]);
        let ran = Ran::of(export.current_dir(db.path(working_folder)), b"");

        assert_eq!(ran.exits(0).one()["warnings"], json!([]), "{name}");
        assert!(has_new_files(&db, 3));
        assert_eq!(inodes(), before, "{name}");
        let mode = out.join(cache_path(1)).metadata().unwrap().mode();
        assert_eq!(mode & 0o777, 0o600);
        assert!(db.path("current").is_symlink());
        assert_eq!(scratch_folders(&db), [] as [PathBuf; 0]);
    }
}

#[test]
fn a_file_that_is_already_right_is_not_touched() {
    let db = Db::new();
    store(&db, (1..=3).map(|size| trial(size, 16, 0.2)));
    provision(&db, "triton", &[]);
    let inode = |size| {
        db.path("out")
            .join(cache_path(size))
            .metadata()
            .unwrap()
            .ino()
    };
    let before = [1, 2, 3].map(inode);
    store(&db, [1, 2].map(|size| trial(size, 32, 0.1)));

    provision(&db, "triton", &[]);

    assert!(inode(1) != before[0] && inode(2) != before[1]);
    assert_eq!(inode(3), before[2]);
}

#[test]
fn something_in_a_files_way_ends_the_export_before_any_change() {
    type Obstacle = fn(&Db, &Path);
    let obstacles: [(Obstacle, &str); 3] = [
        (
            |db, path| symlink(db.path("outside"), path).unwrap(),
            "is a link",
        ),
        (|_, path| fs::write(path, "").unwrap(), "is not a folder"),
        (
            |_, path| fs::create_dir_all(path.join("scan.autotune.json")).unwrap(),
            "is a folder",
        ),
    ];
    for (make, cause) in obstacles {
        let db = provisioned_and_tuned_again(3);
        store(&db, [trial(4, 32, 0.1)]);
        fs::create_dir(db.path("outside")).unwrap();
        make(&db, &db.path("out").join(hash(4)));
        let before = tree(db.path("out"));

        let ran = db.run(&["export", "--format", "triton", "-o", "out"]);

        assert!(ran.exits(1).stderr.contains(cause), "{cause}");
        assert_eq!(tree(db.path("out")), before);
        assert!(tree(db.path("outside")).is_empty());
        assert_eq!(scratch_folders(&db), [] as [PathBuf; 0]);
    }
}

#[test]
fn a_link_in_a_files_place_is_replaced_and_not_followed() {
    let db = provisioned_and_tuned_again(2);
    let outside = db.write("outside.json", "mine");
    let path = db.path("out").join(cache_path(1));
    fs::remove_file(&path).unwrap();
    symlink(&outside, &path).unwrap();

    provision(&db, "triton", &[]);

    assert!(has_new_files(&db, 2));
    assert_eq!(read(outside), "mine");
}
