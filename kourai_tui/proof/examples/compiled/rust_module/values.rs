// The files of this folder are joined into one module of the project's crate, with its `TESTS`.
// They are written for every edition, and for a crate that does without the standard library.

extern crate std as s;
use self::s::borrow::Cow;
use self::s::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use self::s::hash::Hash;
use self::s::prelude::v1::*;

const MOST_ITEMS: usize = 1000;
const MOST_DEPTH: usize = 24;
const LONGEST_JSON: usize = 50_000;

/// The crate may have another `Option` of its own.
pub type Maybe<T> = Option<T>;

/// The form that proof/examples/values.py explains.
#[derive(Clone, Default)]
pub struct Value {
    kind: String,
    plain: String,
    name: String,
    keys: Vec<String>,
    items: Vec<Value>,
    private: Vec<Value>,
}

/// A type whose values can be described, and built again from that.
pub trait Plain: Sized {
    fn show(&self) -> Value;
    fn build(from: &Value) -> Option<Self>;
}

impl Value {
    pub fn new(kind: &str, plain: &str, items: &[Value]) -> Value {
        let (kind, plain, items) = (kind.to_string(), plain.to_string(), items.to_vec());
        Value { kind, plain, items, ..Value::default() }
    }

    /// A struct, from the name of each field, whether it is public, and its value.
    pub fn object(name: &str, fields: &[(&str, bool, Value)]) -> Value {
        let mut found = Value::new("object", "", &[]).named(name);
        let mut private = Value::new("object", "", &[]);
        for field in fields {
            let holder = if field.1 { &mut found } else { &mut private };
            holder.keys.push(field.0.to_string());
            holder.items.push(field.2.clone());
        }
        if !private.keys.is_empty() {
            found.private.push(private);
        }
        found
    }

    pub fn plain(&self) -> &str {
        &self.plain
    }

    pub fn item<T: Plain>(&self, index: usize) -> Option<T> {
        T::build(self.items.get(index)?)
    }

    pub fn field<T: Plain>(&self, name: &str) -> Option<T> {
        match self.keys.iter().position(|key| key.as_str() == name) {
            Some(index) => self.item(index),
            None => self.private.first()?.field(name),
        }
    }

    fn named(mut self, name: &str) -> Value {
        self.name = name.to_string();
        self
    }

    /// Only what `stores` has the private fields.
    fn json(&self, stores: bool) -> String {
        self.json_within(stores, 0)
    }

    fn json_within(&self, stores: bool, depth: usize) -> String {
        if depth > MOST_DEPTH {
            return cut().json(stores);
        }
        let plain = match self.kind.as_str() {
            "bool" | "int" | "float" => self.plain.clone(),
            "str" | "bytes" | "other" | "variant" => quoted(&self.plain),
            _ => "null".to_string(),
        };
        let (mut keys, mut items) = (String::new(), String::new());
        for key in &self.keys {
            keys += &(quoted(key) + ",");
        }
        for item in &self.items {
            items += &(item.json_within(stores, depth + 1) + ",");
        }
        keys.pop();
        items.pop();
        let private = match self.private.first() {
            Some(private) if stores => s::format!(r#","private":{}"#, private.json_within(true, depth + 1)),
            _ => String::new(),
        };
        let text = s::format!(
            r#"{{"kind":"{}","plain":{},"name":{},"keys":[{}],"items":[{}],"is_simple":{}{}}}"#,
            self.kind, plain, quoted(&self.name), keys, items, self.private.is_empty(), private,
        );
        if text.len() > LONGEST_JSON { cut().json(stores) } else { text }
    }

    /// Reads what `_encoded` in rust.py wrote. A value with a part cut off is of no use.
    fn read(words: &mut s::str::Split<char>) -> Option<Value> {
        let mut found = Value::new(words.next()?, &from_hex(words.next()?)?, &[]);
        for _ in 0..words.next()?.parse::<usize>().ok()? {
            found.keys.push(from_hex(words.next()?)?);
        }
        for _ in 0..words.next()?.parse::<usize>().ok()? {
            found.items.push(Value::read(words)?);
        }
        if words.next()? == "private" {
            found.private.push(Value::read(words)?);
        }
        if found.kind == "cut" { None } else { Some(found) }
    }
}

pub fn cut() -> Value {
    Value::new("cut", "", &[])
}

pub fn show<T: Plain>(value: &T) -> Value {
    value.show()
}

/// Shows only whether there is a value.
pub fn presence<T>(value: &Option<T>) -> Value {
    value.as_ref().map_or(show(&None::<u8>), |_| Value::new("variant", "Some", &[cut()]))
}

pub fn displayed<T: s::fmt::Display>(value: T) -> String {
    value.to_string()
}

fn quoted(text: &str) -> String {
    let mut found = String::from("\"");
    for letter in text.chars() {
        match letter {
            '"' | '\\' | '\0'..='\x1f' => found.push_str(&s::format!("\\u{:04x}", letter as u32)),
            _ => found.push(letter),
        }
    }
    found.push('"');
    found
}

fn from_hex(hex: &str) -> Option<String> {
    let bytes = (0..hex.len() / 2).map(|at| u8::from_str_radix(&hex[2 * at..2 * at + 2], 16).ok());
    String::from_utf8(bytes.collect::<Option<Vec<u8>>>()?).ok()
}

fn show_all<'a, T: Plain + 'a, I: Iterator<Item = &'a T>>(items: I) -> Value {
    let mut found = Value::new("list", "", &[]);
    for item in items {
        if found.items.len() == MOST_ITEMS {
            return cut();
        }
        found.items.push(item.show());
    }
    found
}

fn show_list<T: Plain>(items: &[T]) -> Value {
    let list = show_all(items.iter());
    if s::any::type_name::<T>() != "u8" || list.kind == "cut" {
        return list;
    }
    let mut bytes = Value::new("bytes", "", &[]);
    for item in &list.items {
        bytes.plain.push(char::from(u8::build(item).unwrap_or(0)));
    }
    bytes
}

fn as_set(mut list: Value) -> Value {
    list.items.sort_by_cached_key(|item| item.json(true));
    list.kind = list.kind.replace("list", "set");
    list
}

fn build_all<T: Plain>(from: &Value) -> Option<Vec<T>> {
    let mut found = Vec::new();
    for letter in from.plain.chars() {
        found.push(T::build(&show(&(letter as u32)))?);
    }
    for item in &from.items {
        found.push(T::build(item)?);
    }
    Some(found)
}

fn show_map<'a, K: Plain + 'a, T: Plain + 'a, I: Iterator<Item = (&'a K, &'a T)>>(pairs: I) -> Value {
    let mut sorted = BTreeMap::new();
    for (key, item) in pairs {
        let key = key.show();
        match key.kind.as_str() {
            _ if sorted.len() == MOST_ITEMS => return cut(),
            "str" => sorted.insert(s::format!("'{}'", key.plain), item.show()),
            "int" => sorted.insert(key.plain, item.show()),
            _ => return cut(),
        };
    }
    let (keys, items) = sorted.into_iter().unzip();
    Value { keys, items, ..Value::new("dict", "", &[]) }
}

fn build_map<K: Plain, T: Plain, C: s::iter::FromIterator<(K, T)>>(from: &Value) -> Option<C> {
    let pairs = from.keys.iter().zip(&from.items).map(|(key, item)| {
        let plain = if key.starts_with('\'') { &key[1..key.len() - 1] } else { &key[..] };
        Some((K::build(&Value::new("", plain, &[]))?, T::build(item)?))
    });
    pairs.collect()
}

macro_rules! kourai_plain {
    ([$($generics:tt)*] $of:ty, |$own:ident| $show:expr, |$from:ident| $build:expr) => {
        impl<$($generics)*> Plain for $of {
            fn show(&self) -> Value {
                let $own = self;
                $show
            }
            fn build($from: &Value) -> Option<Self> {
                $build
            }
        }
    };
    ($kind:expr; $($of:ident)*) => {$(
        kourai_plain!(
            [] $of,
            |own| Value::new($kind, &own.to_string(), &[]).named(stringify!($of)),
            |from| from.plain.parse().ok()
        );
    )*};
}

fn float(digits: String, is_finite: bool, name: &str) -> Value {
    Value::new(if is_finite { "float" } else { "other" }, &digits, &[]).named(name)
}

kourai_plain!("int"; i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
kourai_plain!("bool"; bool);
kourai_plain!("str"; char String);
kourai_plain!([] f32, |v| float(s::format!("{:e}", v), v.is_finite(), "f32"), |v| v.plain.parse().ok());
kourai_plain!([] f64, |v| float(s::format!("{:e}", v), v.is_finite(), "f64"), |v| v.plain.parse().ok());
kourai_plain!([] (), |_v| Value::new("tuple", "", &[]), |_v| Some(()));
kourai_plain!(['a] &'a str, |v| show(&v.to_string()), |v| Some(Box::leak(v.plain.clone().into_boxed_str())));
kourai_plain!(['a] Cow<'a, str>, |v| show(&v.to_string()), |v| Some(Cow::Owned(v.plain.clone())));
kourai_plain!([T: Plain] Box<T>, |v| T::show(v), |v| T::build(v).map(Box::new));
kourai_plain!(['a, T: Plain] &'a T, |v| T::show(v), |v| Some(Box::leak(Box::new(T::build(v)?))));
kourai_plain!(['a, T: Plain] &'a mut T, |v| T::show(v), |v| Some(Box::leak(Box::new(T::build(v)?))));
kourai_plain!(['a, T: Plain] &'a [T], |v| show_list(&v[..]), |v| Some(build_all::<T>(v)?.leak()));
kourai_plain!(['a, T: Plain] &'a mut [T], |v| show_list(&v[..]), |v| Some(build_all::<T>(v)?.leak()));
kourai_plain!([T: Plain, const N: usize] [T; N], |v| show_list(&v[..]), |v| {
    s::convert::TryFrom::try_from(build_all::<T>(v)?).ok()
});
kourai_plain!([T: Plain] Vec<T>, |v| show_list(&v[..]), |v| build_all(v));
kourai_plain!([T: Plain] VecDeque<T>, |v| show_all(v.iter()), |v| Some(build_all(v)?.into_iter().collect()));
kourai_plain!([T: Plain + Hash + Eq] HashSet<T>, |v| as_set(show_all(v.iter())), |v| Some(build_all(v)?.into_iter().collect()));
kourai_plain!([T: Plain + Ord] BTreeSet<T>, |v| as_set(show_all(v.iter())), |v| Some(build_all(v)?.into_iter().collect()));
kourai_plain!([K: Plain + Hash + Eq, T: Plain] HashMap<K, T>, |v| show_map(v.iter()), |v| build_map::<K, T, Self>(v));
kourai_plain!([K: Plain + Ord, T: Plain] BTreeMap<K, T>, |v| show_map(v.iter()), |v| build_map::<K, T, Self>(v));
kourai_plain!(
    [T: Plain] Option<T>,
    |v| match v.as_ref() {
        Some(inner) => Value::new("variant", "Some", &[inner.show()]),
        None => Value::new("variant", "None", &[]),
    },
    |v| if v.items.is_empty() { Some(None) } else { v.item(0).map(Some) }
);
kourai_plain!(
    [A: Plain, B: Plain] (A, B),
    |v| Value::new("tuple", "", &[v.0.show(), v.1.show()]),
    |v| Some((v.item(0)?, v.item(1)?))
);
kourai_plain!(
    [A: Plain, B: Plain, C: Plain] (A, B, C),
    |v| Value::new("tuple", "", &[v.0.show(), v.1.show(), v.2.show()]),
    |v| Some((v.item(0)?, v.item(1)?, v.item(2)?))
);
