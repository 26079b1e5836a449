//! The limit: SQLite's C library inserting rows that are already made, with tunedb's schema and settings.

// sqlx is what is being compared, so this calls the library itself.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString},
    path::Path,
    ptr,
    time::Instant,
};

use anyhow::{Result, ensure};
use libsqlite3_sys as c;

const ROWS_PER_COMMIT: usize = 4096;
const SETTINGS: &str =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -48000;
    PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 10000;";

enum Cell {
    Integer(i64),
    Float(f64),
    Blob(Vec<u8>),
}

struct Database(*mut c::sqlite3);

impl Database {
    fn open(path: &Path) -> Result<Self> {
        let (path, mut database) = (
            CString::new(path.as_os_str().as_encoded_bytes())?,
            Self(ptr::null_mut()),
        );
        let flags = c::SQLITE_OPEN_READWRITE | c::SQLITE_OPEN_CREATE | c::SQLITE_OPEN_NOMUTEX;
        // SAFETY: both pointers are valid for the call.
        let code =
            unsafe { c::sqlite3_open_v2(path.as_ptr(), &raw mut database.0, flags, ptr::null()) };
        database.expect(code, c::SQLITE_OK).map(|()| database)
    }

    fn expect(&self, code: i32, wanted: i32) -> Result<()> {
        // SAFETY: SQLite gives a C string for any handle, even a null one.
        ensure!(code == wanted, "SQLite: {:?}", unsafe {
            CStr::from_ptr(c::sqlite3_errmsg(self.0))
        });
        Ok(())
    }

    fn execute(&self, sql: &str) -> Result<()> {
        let sql = CString::new(sql)?;
        // SAFETY: the handle is open, and there is no callback.
        self.expect(
            unsafe {
                c::sqlite3_exec(self.0, sql.as_ptr(), None, ptr::null_mut(), ptr::null_mut())
            },
            c::SQLITE_OK,
        )
    }

    fn with_statement<T>(
        &self,
        sql: &CStr,
        work: impl FnOnce(*mut c::sqlite3_stmt) -> Result<T>,
    ) -> Result<T> {
        let mut statement = ptr::null_mut();
        // SAFETY: the handle is open, and the statement is finalized once, after its last use.
        unsafe {
            self.expect(
                c::sqlite3_prepare_v2(
                    self.0,
                    sql.as_ptr(),
                    -1,
                    &raw mut statement,
                    ptr::null_mut(),
                ),
                c::SQLITE_OK,
            )?;
            let outcome = work(statement);
            c::sqlite3_finalize(statement);
            outcome
        }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // SAFETY: every statement has been finalized.
        unsafe { c::sqlite3_close(self.0) };
    }
}

/// Rows a second when the records of the tunedb database `source` are inserted into a new one at `path`.
pub fn insert_rate(source: &Path, path: &Path) -> Result<f64> {
    let rows = Database::open(source)?.with_statement(c"SELECT * FROM records", |select| {
        let mut rows: Vec<Vec<Cell>> = Vec::new();
        // SAFETY: columns are read only while the statement stands on a row, and a body is never empty.
        unsafe {
            while c::sqlite3_step(select) == c::SQLITE_ROW {
                let cell = |column| match c::sqlite3_column_type(select, column) {
                    c::SQLITE_INTEGER => Cell::Integer(c::sqlite3_column_int64(select, column)),
                    c::SQLITE_FLOAT => Cell::Float(c::sqlite3_column_double(select, column)),
                    _ => {
                        let bytes = c::sqlite3_column_blob(select, column).cast();
                        Cell::Blob(
                            std::slice::from_raw_parts(
                                bytes,
                                c::sqlite3_column_bytes(select, column) as usize,
                            )
                            .into(),
                        )
                    }
                };
                rows.push((0..c::sqlite3_column_count(select)).map(cell).collect());
            }
        }
        Ok(rows)
    })?;

    let database = Database::open(path)?;
    database.execute(SETTINGS)?;
    database.execute(include_str!("../../migrations/sqlite/0001_records.sql"))?;
    let started = Instant::now();
    database.with_statement(
        c"INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        |insert| {
            for commit in rows.chunks(ROWS_PER_COMMIT) {
                database.execute("BEGIN IMMEDIATE")?;
                for row in commit {
                    // SAFETY: `rows` outlives the statement, so a blob can be bound without a copy.
                    unsafe {
                        for (parameter, cell) in (1..).zip(row) {
                            match cell {
                                Cell::Integer(value) => {
                                    c::sqlite3_bind_int64(insert, parameter, *value)
                                }
                                Cell::Float(value) => {
                                    c::sqlite3_bind_double(insert, parameter, *value)
                                }
                                Cell::Blob(bytes) => c::sqlite3_bind_blob(
                                    insert,
                                    parameter,
                                    bytes.as_ptr().cast(),
                                    bytes.len() as i32,
                                    c::SQLITE_STATIC(),
                                ),
                            };
                        }
                        database.expect(c::sqlite3_step(insert), c::SQLITE_DONE)?;
                        c::sqlite3_reset(insert);
                    }
                }
                database.execute("COMMIT")?;
            }
            Ok(())
        },
    )?;
    drop(database);
    Ok(rows.len() as f64 / started.elapsed().as_secs_f64())
}
