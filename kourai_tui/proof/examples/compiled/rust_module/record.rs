use self::s::cell::Cell;
use self::s::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

const MOST_FUNCTIONS: usize = 64;
// For each function.
const MOST_DESCRIBED: usize = 200;
const NONE_YET: AtomicUsize = AtomicUsize::new(0);

static DESCRIBED: [AtomicUsize; MOST_FUNCTIONS] = [NONE_YET; MOST_FUNCTIONS];
s::thread_local!(static DEPTH: Cell<usize> = Cell::new(0));

/// Lives as long as a call of a function that records.
pub struct Within;

impl Drop for Within {
    fn drop(&mut self) {
        DEPTH.with(|depth| depth.set(depth.get() - 1));
    }
}

/// Records a call. That of a function which is not public counts only if a test makes it itself.
#[track_caller]
pub fn note<F: FnOnce() -> Value>(function: usize, is_public: bool, arguments: F) -> Within {
    let is_outermost = DEPTH.with(|depth| depth.replace(depth.get() + 1)) == 0;
    let counts = is_public || (is_outermost && is_in_tests(s::panic::Location::caller()));
    if counts && ROUND.load(SeqCst) == 0 && DESCRIBED[function].fetch_add(1, SeqCst) < MOST_DESCRIBED {
        append("KOURAI_CALLS", &s::format!("{}\t{}\n", function, arguments().json(true)));
    }
    Within
}

fn is_in_tests(place: &s::panic::Location) -> bool {
    let (file, line) = (place.file(), place.line());
    let is_inline = TESTS.iter().any(|each| file.ends_with(each.0) && each.1 <= line && line <= each.2);
    is_inline || file.contains("tests/") || file.ends_with("tests.rs")
}

/// Adds to the file that a variable names.
fn append(variable: &str, text: &str) {
    if let Ok(path) = s::env::var(variable) {
        let file = s::fs::OpenOptions::new().create(true).append(true).open(path);
        let _ = file.map(|mut file| s::io::Write::write_all(&mut file, text.as_bytes()));
    }
}
