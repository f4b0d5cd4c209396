//! One connection to PostgreSQL, through the host's own libpq.
//!
//! That library is loaded when it is needed. So its conventions hold in full, with service files,
//! `.pgpass`, TLS and Kerberos, and contend runs on hosts that lack it.

use contend_results::{Error, Result, refuse};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

/// The longest wait for a connection, unless the user sets another, and for an answer.
const PATIENCE: Duration = Duration::from_secs(10);

/// `PQconninfoOption`.
#[repr(C)]
struct Setting {
    keyword: *const c_char,
    variable: *const c_char,
    compiled: *const c_char,
    value: *const c_char,
    label: *const c_char,
    display: *const c_char,
    display_size: c_int,
}

type Handle = *mut c_void;

macro_rules! functions {
    ($($name:ident: fn($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        /// The functions that are used, with their types from `libpq-fe.h`.
        #[expect(non_snake_case)]
        struct Libpq { $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)* }

        impl Libpq {
            fn load() -> Result<Self, libloading::Error> {
                // SAFETY: it is PostgreSQL's own library, and is never unloaded.
                unsafe {
                    let library = Box::leak(Box::new(libloading::Library::new("libpq.so.5")?));
                    Ok(Libpq { $($name: *library.get(stringify!($name))?,)* })
                }
            }
        }
    };
}

functions! {
    PQconninfoParse: fn(*const c_char, *mut *mut c_char) -> *mut Setting;
    PQconninfoFree: fn(*mut Setting);
    PQconnectdbParams: fn(*const *const c_char, *const *const c_char, c_int) -> Handle;
    PQstatus: fn(Handle) -> c_int;
    PQerrorMessage: fn(Handle) -> *const c_char;
    PQsetNoticeProcessor: fn(Handle, extern "C" fn(Handle, *const c_char), Handle) -> Handle;
    PQsocket: fn(Handle) -> c_int;
    PQsendQuery: fn(Handle, *const c_char) -> c_int;
    PQconsumeInput: fn(Handle) -> c_int;
    PQisBusy: fn(Handle) -> c_int;
    PQgetResult: fn(Handle) -> Handle;
    PQresultErrorMessage: fn(Handle) -> *const c_char;
    PQntuples: fn(Handle) -> c_int;
    PQnfields: fn(Handle) -> c_int;
    PQgetvalue: fn(Handle, c_int, c_int) -> *const c_char;
    PQclear: fn(Handle);
    PQfinish: fn(Handle);
}

/// An open connection.
pub struct Connection {
    libpq: Libpq,
    handle: Handle,
}

// SAFETY: libpq lets a connection pass from thread to thread.
unsafe impl Send for Connection {}

/// # Safety
/// `text` must be null, or end in a zero.
unsafe fn owned(text: *const c_char) -> String {
    if text.is_null() {
        String::new()
    } else {
        // SAFETY: by the caller's promise.
        unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
    }
}

fn in_one_line(message: &str) -> String {
    message.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Libpq {
    /// Refuses `conninfo` if libpq's message about it could quote a part of a password.
    fn check(&self, conninfo: &CStr) -> Result<()> {
        let text = conninfo.to_string_lossy();
        if !text.contains('=') && !text.contains("://") && !text.contains('@') {
            return Ok(());
        }
        // SAFETY: the list ends with a null keyword, and is freed once it has been read.
        let is_sound = unsafe {
            let settings = (self.PQconninfoParse)(conninfo.as_ptr(), null_mut());
            let all =
                (0..).map(|index| &*settings.add(index)).take_while(|one| !one.keyword.is_null());
            let is_misplaced = |one: &Setting| {
                let (keyword, value) = (owned(one.keyword), owned(one.value).to_lowercase());
                let is_address = ["host", "port", "dbname"].contains(&&*keyword);
                (keyword != "password" && value.contains("password="))
                    || (is_address && text.contains("://") && value.contains('@'))
            };
            let is_sound = !settings.is_null() && !{ all }.any(is_misplaced);
            (self.PQconninfoFree)(settings);
            is_sound
        };
        if !is_sound {
            refuse!(
                "--db is neither like `host=db user=me` nor like `postgresql://me@db/name`. It is not shown, since it may have a \
                 password: quote one that has spaces, or write @ and / as %40 and %2F in a URI"
            );
        }
        Ok(())
    }
}

impl Connection {
    /// Connects as psql would with `conninfo`, but never asks for a password.
    pub fn open(conninfo: &CStr) -> Result<Self> {
        let libpq = Libpq::load().map_err(|_| {
            Error::Host("--db needs libpq.so.5: install libpq5 (Debian) or libpq (Fedora), or put its folder in LD_LIBRARY_PATH".into())
        })?;
        libpq.check(conninfo)?;
        let seconds = CString::new(PATIENCE.as_secs().to_string()).unwrap_or_default();
        let timeout = if std::env::var_os("PGCONNECT_TIMEOUT").is_some() { c"" } else { &seconds };
        // What comes later wins, so the user's own settings do.
        let keywords = [
            c"connect_timeout".as_ptr(),
            c"fallback_application_name".as_ptr(),
            c"dbname".as_ptr(),
            null(),
        ];
        let values = [timeout.as_ptr(), c"contend".as_ptr(), conninfo.as_ptr(), null()];
        extern "C" fn ignore(_: Handle, _: *const c_char) {}
        // SAFETY: both lists end in null. The other calls take any handle that the first gives.
        unsafe {
            let connection = Connection {
                handle: (libpq.PQconnectdbParams)(keywords.as_ptr(), values.as_ptr(), 1),
                libpq,
            };
            (connection.libpq.PQsetNoticeProcessor)(connection.handle, ignore, null_mut());
            match (connection.libpq.PQstatus)(connection.handle) {
                0 => Ok(connection),
                _ => Err(Error::Host(format!("cannot connect: {}", connection.error()))),
            }
        }
    }

    fn error(&self) -> String {
        // SAFETY: the handle is open, and its message ends in a zero.
        in_one_line(&unsafe { owned((self.libpq.PQerrorMessage)(self.handle)) })
    }

    /// The rows of the statements in `sql`, or the reason why they did not come.
    pub fn rows(&mut self, sql: &CStr) -> Result<Vec<Vec<String>>, String> {
        let (Connection { libpq, handle }, until) = (&*self, Instant::now() + PATIENCE);
        let (mut rows, mut failure) = (Vec::new(), String::new());
        // SAFETY: the handle is open, and each result is cleared once it has been read within its bounds.
        unsafe {
            let mut is_open = (libpq.PQsendQuery)(*handle, sql.as_ptr()) != 0;
            while is_open {
                if (libpq.PQisBusy)(*handle) != 0 {
                    if Instant::now() > until {
                        return Err(format!(
                            "the server did not answer within {} s",
                            PATIENCE.as_secs()
                        ));
                    }
                    libc::poll(
                        &mut libc::pollfd {
                            fd: (libpq.PQsocket)(*handle),
                            events: libc::POLLIN,
                            revents: 0,
                        },
                        1,
                        500,
                    );
                    is_open = (libpq.PQconsumeInput)(*handle) != 0;
                    continue;
                }
                let result = (libpq.PQgetResult)(*handle);
                if result.is_null() {
                    return if failure.is_empty() { Ok(rows) } else { Err(in_one_line(&failure)) };
                }
                failure += &owned((libpq.PQresultErrorMessage)(result));
                let row = |row| {
                    (0..(libpq.PQnfields)(result))
                        .map(|column| owned((libpq.PQgetvalue)(result, row, column)))
                        .collect()
                };
                rows.extend((0..(libpq.PQntuples)(result)).map(row));
                (libpq.PQclear)(result);
            }
        }
        Err(if failure.is_empty() { self.error() } else { in_one_line(&failure) })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // SAFETY: it is closed only here.
        unsafe { (self.libpq.PQfinish)(self.handle) }
    }
}
