//! The fastest that an import could be: SQLite's C library inserting rows that are already made,
//! with tunedb's schema and settings.

// The cost of sqlx is part of what is compared, so this file calls the C library directly.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString},
    path::Path,
    ptr, slice,
    time::Instant,
};

use anyhow::{Result, bail};
use libsqlite3_sys as ffi;

const ROWS_PER_COMMIT: usize = 4096;
const SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA cache_size = -48000;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 10000;";
const SCHEMA: &str = include_str!("../../migrations/sqlite/0001_records.sql");
const INSERT: &CStr = c"INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";

/// Rows a second when the records of the database `source` are inserted into a new one at `path`.
pub fn insert_rate(source: &Path, path: &Path) -> Result<f64> {
    let rows = Database::open(source)?
        .prepare(c"SELECT * FROM records")?
        .all_rows();
    let database = Database::open(path)?;
    database.execute(SETTINGS)?;
    database.execute(SCHEMA)?;

    let started = Instant::now();
    let insert = database.prepare(INSERT)?;
    for commit in rows.chunks(ROWS_PER_COMMIT) {
        database.execute("BEGIN IMMEDIATE")?;
        for row in commit {
            insert.execute(row)?;
        }
        database.execute("COMMIT")?;
    }
    // Closing writes the log back into the database, which an import has to do too.
    drop(insert);
    drop(database);
    Ok(rows.len() as f64 / started.elapsed().as_secs_f64())
}

enum Cell {
    Integer(i64),
    Float(f64),
    Blob(Vec<u8>),
}

struct Database(*mut ffi::sqlite3);

impl Database {
    fn open(path: &Path) -> Result<Self> {
        let path = CString::new(path.as_os_str().as_encoded_bytes())?;
        let flags = ffi::SQLITE_OPEN_READWRITE | ffi::SQLITE_OPEN_CREATE | ffi::SQLITE_OPEN_NOMUTEX;
        let mut handle = ptr::null_mut();
        // SAFETY: both pointers are valid for the call.
        let code =
            unsafe { ffi::sqlite3_open_v2(path.as_ptr(), &raw mut handle, flags, ptr::null()) };
        let database = Self(handle);
        database.check(code, ffi::SQLITE_OK)?;
        Ok(database)
    }

    /// Fails with SQLite's last message unless `code` is the `wanted` one.
    fn check(&self, code: i32, wanted: i32) -> Result<()> {
        if code == wanted {
            return Ok(());
        }
        // SAFETY: SQLite gives a C string for any handle, even a null one.
        let message = unsafe { CStr::from_ptr(ffi::sqlite3_errmsg(self.0)) };
        bail!("SQLite: {message:?}")
    }

    fn execute(&self, sql: &str) -> Result<()> {
        let sql = CString::new(sql)?;
        // SAFETY: the handle is open, and there is no callback.
        let code = unsafe {
            ffi::sqlite3_exec(self.0, sql.as_ptr(), None, ptr::null_mut(), ptr::null_mut())
        };
        self.check(code, ffi::SQLITE_OK)
    }

    fn prepare(&self, sql: &CStr) -> Result<Statement<'_>> {
        let mut handle = ptr::null_mut();
        // SAFETY: the database is open, and the text ends in NUL.
        let code = unsafe {
            ffi::sqlite3_prepare_v2(self.0, sql.as_ptr(), -1, &raw mut handle, ptr::null_mut())
        };
        self.check(code, ffi::SQLITE_OK)?;
        Ok(Statement {
            database: self,
            handle,
        })
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // SAFETY: each statement borrows the database, so all of them have been finalized.
        unsafe { ffi::sqlite3_close(self.0) };
    }
}

struct Statement<'a> {
    database: &'a Database,
    handle: *mut ffi::sqlite3_stmt,
}

impl Statement<'_> {
    fn all_rows(self) -> Vec<Vec<Cell>> {
        let mut rows = Vec::new();
        // SAFETY: the statement is prepared, and cells are read only while it stands on a row.
        unsafe {
            while ffi::sqlite3_step(self.handle) == ffi::SQLITE_ROW {
                let columns = 0..ffi::sqlite3_column_count(self.handle);
                rows.push(columns.map(|column| self.cell(column)).collect());
            }
        }
        rows
    }

    /// # Safety
    ///
    /// The statement must stand on a row of `records`, whose only other type is a body that is
    /// never empty.
    unsafe fn cell(&self, column: i32) -> Cell {
        let handle = self.handle;
        // SAFETY: the caller ensures that there is a row, and that a blob's pointer is not null.
        unsafe {
            match ffi::sqlite3_column_type(handle, column) {
                ffi::SQLITE_INTEGER => Cell::Integer(ffi::sqlite3_column_int64(handle, column)),
                ffi::SQLITE_FLOAT => Cell::Float(ffi::sqlite3_column_double(handle, column)),
                _ => {
                    let start = ffi::sqlite3_column_blob(handle, column).cast();
                    let length = ffi::sqlite3_column_bytes(handle, column) as usize;
                    Cell::Blob(slice::from_raw_parts(start, length).into())
                }
            }
        }
    }

    /// Runs the statement once. `row` has a cell for every parameter.
    fn execute(&self, row: &[Cell]) -> Result<()> {
        let handle = self.handle;
        // SAFETY: a blob is bound without a copy, but it is read only by the step below. The next
        // run binds every parameter again.
        unsafe {
            for (parameter, cell) in (1..).zip(row) {
                match cell {
                    Cell::Integer(value) => ffi::sqlite3_bind_int64(handle, parameter, *value),
                    Cell::Float(value) => ffi::sqlite3_bind_double(handle, parameter, *value),
                    Cell::Blob(bytes) => ffi::sqlite3_bind_blob(
                        handle,
                        parameter,
                        bytes.as_ptr().cast(),
                        bytes.len() as i32,
                        ffi::SQLITE_STATIC(),
                    ),
                };
            }
            self.database
                .check(ffi::sqlite3_step(handle), ffi::SQLITE_DONE)?;
            ffi::sqlite3_reset(handle);
        }
        Ok(())
    }
}

impl Drop for Statement<'_> {
    fn drop(&mut self) {
        // SAFETY: the statement is prepared, and is not used again.
        unsafe { ffi::sqlite3_finalize(self.handle) };
    }
}
