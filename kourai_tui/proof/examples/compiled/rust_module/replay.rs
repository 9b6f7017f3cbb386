const PATIENCE_MILLISECONDS: u64 = 300;
// The order of a hash map is random, so a difference takes many rounds to confirm.
const MANY_ROUNDS: usize = 100;
const FEW_ROUNDS: usize = 2;
const MOST_MANY_ROUNDED: usize = 12;
const UNREPEATABLE: &str = r#"{"ending":"unrepeatable"}"#;
const UNSTORABLE: &str = r#"{"ending":"unstorable"}"#;
const PANICKED: &str = r#"{"ending":"raised","error":["panic"]}"#;

static IS_OLD: AtomicBool = AtomicBool::new(false);
// It is odd during a call.
static ROUND: AtomicUsize = AtomicUsize::new(0);

/// Builds the arguments and calls a function. It gives None if they do not fit their types.
pub type Call = fn(&Value) -> Option<String>;

/// Whether the changed functions are to run their old code.
pub fn is_old() -> bool {
    IS_OLD.load(SeqCst)
}

/// The outcome of a call that gave this result, or else an error, and left these arguments.
pub fn ended(result: Option<Value>, after: &[Value]) -> Option<String> {
    let ending = match result {
        Some(result) => s::format!(r#""returned","result":{}"#, result.json(false)),
        None => r#""raised","error":["returned error"],"is_deliberate":true"#.to_string(),
    };
    let after = Value::new("call", "", after).json(false);
    Some(s::format!(r#"{{"ending":{},"after":{}}}"#, ending, after))
}

/// Makes the job's cases of one function, if there is a job. A call that hangs ends the process.
pub fn replay(function: &str, call: Call) {
    let job = s::env::var("KOURAI_JOB").ok().and_then(|path| s::fs::read_to_string(path).ok());
    let mut differences = 0;
    for line in job.unwrap_or_default().lines() {
        let mut words = line.split(' ');
        let id = words.next().unwrap_or_default();
        if words.next() != Some(function) {
            continue;
        }
        append("KOURAI_OUTCOMES", &s::format!("\n{}", id));
        let arguments = Value::read(&mut words).unwrap_or_default();
        let both = || (outcome(true, call, &arguments), outcome(false, call, &arguments));
        let mut found = both();
        if found.0 != found.1 {
            differences += 1;
            let rounds = if differences <= MOST_MANY_ROUNDED { MANY_ROUNDS } else { FEW_ROUNDS };
            if (0..rounds).any(|_| both() != found) {
                found = (UNREPEATABLE.to_string(), UNREPEATABLE.to_string());
            }
        }
        append("KOURAI_OUTCOMES", &s::format!("\t{}\t{}", found.0, found.1));
    }
}

fn outcome(is_old: bool, call: Call, arguments: &Value) -> String {
    IS_OLD.store(is_old, SeqCst);
    if ROUND.fetch_add(1, SeqCst) == 0 {
        s::panic::set_hook(Box::new(|_| {}));
        s::thread::spawn(watch);
    }
    let found = s::panic::catch_unwind(|| call(arguments));
    ROUND.fetch_add(1, SeqCst);
    found.unwrap_or(Some(PANICKED.to_string())).unwrap_or(UNSTORABLE.to_string())
}

fn watch() {
    loop {
        let round = ROUND.load(SeqCst);
        s::thread::sleep(s::time::Duration::from_millis(PATIENCE_MILLISECONDS));
        if round % 2 == 1 && round == ROUND.load(SeqCst) {
            s::process::exit(1);
        }
    }
}
